import * as agent from "@earendil-works/pi-coding-agent";

type Format = (name: string, input: unknown) => string;
/** Returns the label of a call, or leaves that to pi. */
type Labeller = (name: string, input: unknown, format: Format) => string | undefined;

let labeller: Labeller | undefined;

/** `/tree` shows a call as JSON unless the tool is pi's own, and does not ask the tool. */
export function labelCallsInTree(label: Labeller): void {
	const selectors = labeller ? undefined : agent.TreeSelectorComponent?.prototype;
	labeller = label;
	if (!selectors) return;
	const { render } = selectors;
	selectors.render = function (width) {
		const list = this.getTreeList?.() as unknown as { formatToolCall?: Format } | undefined;
		if (list?.formatToolCall && !Object.hasOwn(list, "formatToolCall")) {
			const format = list.formatToolCall.bind(list);
			list.formatToolCall = (name, input) => labeller?.(name, input, format) ?? format(name, input);
		}
		return render.call(this, width);
	};
}
