// Declares the thread's model to Pi, unless Pi's own catalogue has it. Declaring a model replaces Pi's entry for it,
// and only the installed Pi can say which models it knows. Pi applies the config's `modelOverrides` after this.
import { readFileSync } from "node:fs";
import { getBuiltinModels } from "@earendil-works/pi-ai/providers/all";

// What Pi assumes of a model in models.json. An extension has to spell it out.
const UNKNOWN = {
  reasoning: false,
  input: ["text"],
  cost: { input: 0, output: 0, cacheRead: 0, cacheWrite: 0 },
  contextWindow: 128000,
  maxTokens: 16384,
};

export default function (pi) {
  const path = `${process.env.PI_CODING_AGENT_DIR}/mosaic-model.json`;
  const { provider, id, api, baseUrl, apiKey, effort } = JSON.parse(readFileSync(path, "utf8"));
  const known = getBuiltinModels(provider).find((model) => model.id === id);
  if (known?.api === api) return;
  // Pi sends no effort to a model that does not reason. Whoever gives an effort says that this one does.
  const assumed = { ...UNKNOWN, reasoning: Boolean(effort) && effort !== "off" };
  // Over another API a known model keeps its size, price and abilities, but not the quirks of Pi's usual API for it.
  const { reasoning, input, cost, contextWindow, maxTokens } = known ?? assumed;
  const model = { id, name: id, reasoning, input, cost, contextWindow, maxTokens };
  pi.registerProvider(provider, { api, baseUrl, apiKey, models: [model] });
}
