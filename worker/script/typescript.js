// Turns TypeScript into JavaScript, line for line. At build time, scripts/bundle-typescript puts
// `modules` in front of this: sucrase's CommonJS files as functions, by path.

// What only checks options, maps sources or shows tokens is left out, with the packages it needs.
const loaded = {
  Options: { validateOptions() {} },
  computeSourceMap: {},
  "util/formatTokens": {},
};

function resolve(from, relative) {
  const parts = from.split("/").slice(0, -1);

  for (const part of relative.split("/")) {
    if (part === "..") parts.pop();
    else if (part !== ".") parts.push(part);
  }
  const path = parts.join("/");
  return path in modules || path in loaded ? path : `${path}/index`;
}

function load(path) {
  if (!(path in loaded))
    modules[path]((loaded[path] = {}), (relative) => load(resolve(path, relative)));
  return loaded[path];
}

function attempt(source) {
  try {
    return load("index").transform(source, { transforms: ["typescript"], disableESTransforms: true });
  } catch (error) {
    return { error };
  }
}

// The value of this file. Its errors have the `stack` that QuickJS gives a syntax error.
(source, file, expressionPrefix) => {
  const program = attempt(source);
  const expression = program.error ? attempt(expressionPrefix + source) : program;

  if (!expression.error) return expression.code;

  const [first, second] = [program.error, expression.error];
  const { message, loc } = second.pos - expressionPrefix.length > first.pos ? second : first;
  const error = new SyntaxError(message.replace(/ \(\d+:\d+\)$/, ""));
  error.stack = loc ? `${file}:${loc.line}` : "";
  throw error;
};
