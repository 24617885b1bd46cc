/** Defers costly set-up, such as building a schema, until a caller needs it. */
export function once<T>(make: () => T): () => T {
  let made: { value: T } | undefined;
  return (): T => {
    made ??= { value: make() };
    return made.value;
  };
}
