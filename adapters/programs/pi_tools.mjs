// Offers Mosaic's tools to Pi as an extension. Each call is one connection to the runner.
// Pi imports an .mjs file as it is. For a .js file it would first load Babel, which is a sixth of its start.
import { readFileSync } from "node:fs";
import { connect } from "node:net";
import { json } from "node:stream/consumers";

async function call(name, params, signal) {
  const runner = connect({ path: "\0mosaic-tools", signal });
  runner.write(JSON.stringify({ method: `tool.${name}`, params }) + "\n");
  const { result, error } = await json(runner);
  if (error) throw new Error(`${error.data.code}: ${error.message}`);
  return { content: [{ type: "text", text: JSON.stringify(result) }], details: {} };
}

export default function (pi) {
  const tools = JSON.parse(readFileSync(`${process.env.PI_CODING_AGENT_DIR}/mosaic-tools.json`, "utf8"));
  for (const { name, description, inputSchema } of tools) {
    pi.registerTool({
      name,
      label: name,
      description,
      parameters: inputSchema,
      execute: (_id, params, signal) => call(name, params, signal),
    });
  }
}
