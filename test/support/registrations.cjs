// Prints the triggers that the production bundle registers, as the local host sees them.
import("../../infra/local/host/worker.ts").then(async ({ loadApp }) => {
  const { functions } = await loadApp(process.argv[2], Infinity);
  console.log(JSON.stringify(functions.map(({ name, trigger }) => ({ ...trigger, function: name }))));
});
