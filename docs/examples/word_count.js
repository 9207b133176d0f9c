// A plugin: copy this file into the folder plugins/ of your home.
export default {
  name: "word_count",
  description: "Count the words of a text file, and name the most frequent ones.",
  parameters: {
    type: "object",
    properties: { path: { type: "string" }, top: { type: "integer", description: "How many to name." } },
    required: ["path"],
  },
  scenarios: ["chat", "task"],
  curatorOnly: false,

  /** @param {{path: string, top?: number}} args */
  run({ path, top = 3 }) {
    const read = tools.call("disk", { action: "read", path });
    if (!read.ok) throw new Error(read.error.message);
    const words = read.result.content.toLowerCase().match(/[\p{L}\p{N}']+/gu) ?? [];
    const counts = Map.groupBy(words, (word) => word);
    const frequent = [...counts].sort((a, b) => b[1].length - a[1].length).slice(0, top);
    return { words: words.length, frequent: frequent.map(([word]) => word) };
  },
};
