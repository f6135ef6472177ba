// How a call of one of our tools is headed, in the transcript and in `/tree`.

import * as agent from "@earendil-works/pi-coding-agent";
import * as toolkit from "@earendil-works/pi-tui";
import type { Tool } from "./generated.ts";

type Format = (name: string, input: unknown) => string;

let findOurTool: ((name: string) => Tool | undefined) | undefined;

/** The strings under `key`, at any depth. */
function textsAt(value: unknown, key: string): string[] {
	if (!value || typeof value !== "object") return [];
	return Object.entries(value).flatMap(([name, inner]) =>
		name === key ? [inner].flat().filter((each) => each && typeof each === "string") : textsAt(inner, key),
	);
}

function titleOf({ titleKeys }: Tool, input: unknown): string {
	const title = titleKeys.flatMap((key) => textsAt(input, key)).join(" · ");
	return title.replace(/[\s\p{Cc}]+/gu, " ").replace(/^(.{120}).+/u, "$1…");
}

export function renderTitle(tool: Tool): agent.ToolDefinition["renderCall"] {
	return (input, theme, { expanded }) => {
		const title = titleOf(tool, input);
		// When a renderer throws, pi shows the whole input.
		if (expanded || !title) throw new Error("no title");
		return new toolkit.Text(`${theme.fg("toolTitle", theme.bold(tool.name))} ${theme.fg("muted", title)}`, 0, 0);
	};
}

/** `/tree` shows a call as JSON unless the tool is pi's own, and does not ask the tool. */
export function labelCallsInTree(find: typeof findOurTool): void {
	const selectors = findOurTool ? undefined : agent.TreeSelectorComponent?.prototype;
	findOurTool = find;
	if (!selectors) return;
	const { render } = selectors;
	selectors.render = function (width) {
		const list = this.getTreeList?.() as unknown as { formatToolCall?: Format } | undefined;
		if (list?.formatToolCall && !Object.hasOwn(list, "formatToolCall")) {
			list.formatToolCall = withOurLabels(list.formatToolCall.bind(list));
		}
		return render.call(this, width);
	};
}

function withOurLabels(format: Format): Format {
	return (name, input) => {
		const tool = findOurTool?.(name);
		if (tool?.editKeys) return format("edit", input);
		const title = tool && titleOf(tool, input);
		return title ? `[${name}: ${title}]` : format(name, input);
	};
}
