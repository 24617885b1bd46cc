import { availableParallelism } from "node:os";

const common = {
  transform: { "\\.(ts|js)$": ["@swc/jest", { jsc: { target: "es2023" } }] },
  // These packages ship only as ES modules, so jest has to convert them.
  transformIgnorePatterns: [
    "/node_modules/(?!(@exodus|fast-check|pure-rand|@peculiar|asn1js|pvtsutils|pvutils|jose|p-limit|yocto-queue|commander)/)",
  ],
  modulePathIgnorePatterns: ["<rootDir>/dist", "<rootDir>/.tools", "<rootDir>/.trimtab"],
};

const project = (name, options = {}) => ({
  ...common,
  displayName: name,
  testMatch: [`<rootDir>/test/${name}/**/*.test.ts`],
  ...options,
});

const againstTheBuild = { globalSetup: "<rootDir>/test/support/build-first.js" };

export default {
  testTimeout: 120_000,
  // The tests on a stack spend much of their time waiting for it.
  maxWorkers: Math.min(6, availableParallelism() + 1),
  projects: [
    project("unit"),
    project("upgrade"),
    project("faults"),
    project("promises"),
    project("e2e", againstTheBuild),
    project("peers", againstTheBuild),
    project("live", againstTheBuild),
    project("boot"),
    project("package"),
  ],
};
