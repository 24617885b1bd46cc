import { readFileSync } from "node:fs";
import { readArchive } from "../../../shared/service/operations/archive.ts";

describe("an export is refused when it is", () => {
  const lines = readFileSync("test/upgrade/fixtures/0.1.0/exported.jsonl", "utf8").trim().split("\n");
  test.each([
    ["empty", [], /not an export/],
    ["cut at the end of a line", lines.slice(0, -3), /cut short/],
    ["cut within a line", [...lines.slice(0, 4), lines[4].slice(0, 30)], /cut short/],
    ["short of a row", lines.toSpliced(3, 1), /should hold/],
    ["out of order", lines.with(1, lines[2]).with(2, lines[1]), /has been changed/],
    ["two in one", [...lines, ...lines], /is not a row/],
    ["of a later format", lines.with(0, lines[0].replace('"format":1', '"format":99')), /format 99/],
    ["holding a row of a later format", lines.with(1, lines[1].replace('"format":1', '"format":99')), /line 2/],
  ])("%s", (_, damaged, message) => expect(() => readArchive(damaged.join("\n"))).toThrow(message));
});
