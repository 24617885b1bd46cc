/** The library needs a polyfill to run first, and the bundler does not keep the order of static imports. */
export async function loadX509(): Promise<typeof import("@peculiar/x509")> {
  await import("reflect-metadata");
  return import("@peculiar/x509");
}
