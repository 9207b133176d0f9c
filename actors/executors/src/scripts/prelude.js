// What a script finds in its runtime, and how each kind of job is driven.
// `call` is absent where a script may not call tools.
(function (call, print) {
  "use strict";
  const { parse: parseRounding, stringify, rawJSON } = JSON;
  // A whole number that a `Number` would round is read as a `BigInt`, and written as the same digits again.
  function parse(text, reviver) {
    text = `${text}`;
    if (!/\d{16}/.test(text)) return parseRounding(text, reviver);
    return parseRounding(text, function (key, part, context) {
      const isRounded = typeof part === "number" && !Number.isSafeInteger(part) && /^-?\d+$/.test(context.source);
      const exact = isRounded ? BigInt(context.source) : part;
      return typeof reviver === "function" ? reviver.call(this, key, exact, context) : exact;
    });
  }
  JSON.parse = parse;
  BigInt.prototype.toJSON = function () {
    return rawJSON(String(this));
  };
  // JSON would turn these into {} without a word. The engine would round a number of more than 64 bits.
  function plain(key, part) {
    const whole = this[key];
    if (typeof whole === "bigint" && (whole < -(2n ** 63n) || whole >= 2n ** 64n)) return String(whole);
    if (typeof part === "string") return part.toWellFormed();
    if (part instanceof Error || part instanceof RegExp) return String(part);
    if (part instanceof Set) return [...part];
    if (!(part instanceof Map)) return part;
    return [...part.keys()].every((key) => typeof key === "string") ? Object.fromEntries(part) : [...part];
  }
  const toJson = (value) => stringify(value, plain) ?? "null";
  function show(value) {
    try {
      return typeof value === "object" && !(value instanceof Error) ? toJson(value) : String(value);
    } catch (error) {
      return `[${error?.message}]`;
    }
  }
  const log = (...values) => print(values.map(show).join(" ").toWellFormed());
  class SiliconBeingBase {}

  Object.assign(globalThis, {
    SiliconBeingBase,
    console: { log, info: log, warn: log, error: log, debug: log, dir: log, table: log, trace: log },
    tools: {
      /** @returns {{ok: true, result: unknown} | {ok: false, error: {code: string, message: string}}} */
      call(/** @type {string} */ name, /** @type {object} */ args = {}) {
        if (!call) throw new Error("only a tool's run can call tools, not a hook or a callback");
        const result = call(String(name), toJson(args));
        if (result === undefined) throw new RangeError("the call's arguments are too large or nested too deeply");
        return parse(result);
      },
    },
  });

  // The functions and classes that the code declares at its top level, in order. Any word that may be the
  // name of one is tried, and QuickJS says what it stands for.
  function declared(code, lookUp) {
    const names = code.matchAll(/\b(?:class|function|const|let|var)\s+([\p{IDC}$]+)|,\s*([\p{IDC}$]+)\s*=\s*class\b/gu);
    const values = new Set(Array.from(names, ([, name, listed]) => lookUp(name ?? listed)));
    const position = (value) => (typeof value === "function" ? code.indexOf(Function.prototype.toString.call(value)) : -1);
    return [...values].filter((value) => position(value) >= 0).sort((a, b) => position(a) - position(b));
  }

  function instance(module, code) {
    const found = [...declared(code, module.$lookUp), module.default].findLast((each) => each?.prototype instanceof SiliconBeingBase);
    if (!found) throw new TypeError("the code has no class that extends SiliconBeingBase");
    return new found();
  }

  function checked(list) {
    return [list ?? []].flat().map((tool) => {
      if (typeof tool?.name !== "string" || typeof tool.description !== "string" || typeof tool.run !== "function") {
        throw new TypeError("a tool is an object with a name, a description and a function run");
      }
      return tool;
    });
  }

  function member(wanted, being, list, input) {
    if (wanted.Hook) return being[wanted.Hook](input);
    const tools = checked(list());
    if (wanted.Tool) {
      const tool = tools.find((each) => each.name === wanted.Tool);
      if (!tool) throw new Error(`the code no longer defines the tool ${wanted.Tool}`);
      return tool.run(input);
    }
    const has = (hook) => typeof being?.[hook] === "function";
    return { onMessage: has("onMessage"), addToPrompt: has("addToPrompt"), tools };
  }

  function start(subject, task, input, code) {
    if (task === "Body") return subject();
    if (task === "Callback") {
      const [callback, another] = [subject].flat();
      if (typeof callback !== "function" || another) {
        throw new TypeError("a callback is one function, such as (request) => \"ask\"; among several, mark it with `export default`");
      }
      return input === null ? null : callback(input);
    }
    if (task.Class) {
      const being = instance(subject, code);
      return member(task.Class, being, () => (typeof being.tools === "function" ? being.tools() : being.tools), input);
    }
    if (subject.default === undefined) throw new TypeError("a plugin needs `export default` with a tool or a list of tools");
    return member(task.Plugin, null, () => subject.default, input);
  }

  const run = async (subject, task, input, code) => toJson(await start(subject, parse(task), parse(input), code));
  return { run, declared };
})
