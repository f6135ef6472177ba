// Tells a chart's preflight which models, skills and tools this pi has.

import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";

export default function (pi: ExtensionAPI): void {
  pi.registerCommand("wishcraft-inventory", {
    handler: async (_args, { modelRegistry, ui }) => {
      const models = modelRegistry.getAvailable().map(({ provider, id, name }) => ({ provider, id, name }));
      const commands = pi.getCommands().filter(({ source }) => source === "skill");
      const skills = Object.fromEntries(commands.map(({ name, sourceInfo }) => [name, sourceInfo.path]));
      // Only a warning is passed on by whoever follows an agent.
      ui.notify(JSON.stringify({ models, skills, tools: pi.getAllTools().map(({ name }) => name) }), "warning");
    },
  });
}
