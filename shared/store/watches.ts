import { collect } from "../model/collections.ts";
import { digest } from "../model/digest.ts";
import { formatVersion } from "./format.ts";
import type { Table } from "./table.ts";

/** Which scopes read a resource or a collection, so that an event about it wakes only them. */
export class Watches {
  private readonly table: Table;

  constructor(table: Table) {
    this.table = table;
  }

  async add(id: string, scope: string): Promise<void> {
    await this.table.commit(partitionOf(id), [{ key: scope, put: { format: formatVersion } }]);
  }

  remove(id: string, scope: string): Promise<void> {
    return this.table.remove(partitionOf(id), scope);
  }

  async scopesOf(id: string): Promise<string[]> {
    return (await collect(this.table.query({ partition: partitionOf(id) }))).map((row) => row.key);
  }
}

function partitionOf(id: string): string {
  return `watch~${digest(id.toLowerCase())}`;
}
