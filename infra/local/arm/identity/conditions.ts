// The part of Azure's language for conditions on role assignments that constrains who may assign which role.
import { same } from "../ids.ts";

/** `attributes` is by names such as `@Request[Microsoft.Authorization/roleAssignments:PrincipalType]`, in lower case. */
export type Attempt = { action: string; attributes?: Record<string, string | undefined> };

const TOKEN = /ActionMatches\s*\{[^}]*\}|@\w+\[[^\]]*\]\s*\S+\s*\{[^}]*\}|AND\b|OR\b|\S/gi;
const COMPARISON =
  /^(@\w+\[[^\]]*\])\s*ForAnyOf(Any|All)Values:(?:Guid|String)(Not)?Equals(?:IgnoreCase)?\s*\{(.*)\}$/i;

/** Throws for a condition that it cannot read, so that none is ignored. */
export function isFulfilled(condition: string, { action, attributes = {} }: Attempt): boolean {
  const tokens = [...(condition.match(TOKEN) ?? [])];
  const unreadable = (): never => {
    throw new Error(`the simulator cannot read the condition ${condition}`);
  };

  function operand(): boolean {
    const token = tokens.shift() ?? "";
    if (token === "!") return !operand();
    if (token === "(") {
      const value = expression();
      return tokens.shift() === ")" ? value : unreadable();
    }
    const matched = /^ActionMatches\s*\{'(.*)'\}$/i.exec(token)?.[1];
    if (matched) return same(matched, action);
    const [, name = "", quantifier, not, list = ""] = COMPARISON.exec(token) ?? unreadable();
    const value = attributes[name.toLowerCase()];
    const results = list.split(",").map((item) => same(item.replace(/^[\s']+|[\s']+$/g, ""), value) === !not);
    return value !== undefined && (same(quantifier, "Any") ? results.some(Boolean) : results.every(Boolean));
  }

  /** Azure demands parentheses wherever AND and OR meet, so neither binds more tightly. */
  function expression(): boolean {
    let value = operand();
    while (/^(AND|OR)$/i.test(tokens[0] ?? "")) {
      const [operator, right] = [tokens.shift(), operand()];
      value = same(operator, "AND") ? value && right : value || right;
    }
    return value;
  }

  const result = expression();
  return tokens.length === 0 ? result : unreadable();
}
