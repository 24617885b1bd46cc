// YAML on which Go's parser and YAML 1.2 differ, with the value that kubectl gives the key `a`.
// test/peers/kubectl-yaml.test.ts holds this table against the real kubectl.
export const header = "apiVersion: example.com/v1\nkind: Sample\n";

export const readByKubectl: [text: string, a: unknown][] = [
  ["a:\n  b: 'c\n  d'", { b: "c d" }],
  ["a:\n  b: 'it''s\n# c\n\n- d'\n  e: 1", { b: "it's # c\n- d", e: 1 }],
  ['a:\n- "b\\\nc\n\td"', ["bc d"]],
  ["a:\n  b: [\n  1,\n2 # it's\n]\n  c: 3", { b: [1, 2], c: 3 }],
  ["a:\n  b: {\nc: d\ne,\n\tf: ['g\nh', &i\n1, *i]}", { b: { c: "d e", f: ["g h", 1, 1] } }],
  ["a:\t[1,\t2]", [1, 2]],
  ["a: ['b'#c\n,#d\n2]#e", ["b", 2]],
  ["a: |#b\n  c", "c\n"],
  ["a:\n  b:\n  |-\n    c", { b: "c" }],
  ["a: \"\\'b\\\\'\"", "'b\\'"],
  ["a: [-, fd00::, b]", ["-", "fd00::", "b"]],
  ["b: &b c\na:\n  *b: 1", { c: 1 }],
  ["a: 1\n---#b", 1],
  ["a: {b: 1, b: 2}", { b: 2 }],
  ["a:\n  <<: {b: 1}\n  <<: {b: 2}", { b: 2 }],
  ["a:\n  !!merge <<: {b: 1}", { b: 1 }],
  ["a: [y, Yes, ON, n, no, Off, yEs, 'yes']", [true, true, true, false, false, false, "yEs", "yes"]],
  ["a: [1_000, 0b101, -017, 0_17, -0X1f, 1_0.5, 089]", [1000, 5, -15, 15, -31, 10.5, 89]],
  ["a: [12:30, 1.2.3, _1, 1e400, 0x, 2026-01-02]", ["12:30", "1.2.3", "_1", "1e400", "0x", "2026-01-02"]],
  ["a: [!!binary aGk= , !!bool yes, !!str 1]", ["hi", true, "1"]],
];
