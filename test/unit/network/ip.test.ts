import {
  addressFamily,
  canonicalAddress,
  cidrContains,
  cidrFamily,
  cidrsOverlap,
  hasHostBits,
  isReservedIn,
} from "../../../shared/arm/network/ip.ts";

test.each([
  ["10.1.0.4", "IPv4"],
  ["fd00::4", "IPv6"],
  ["10.1", undefined],
  ["010.1.0.4", undefined],
  ["0x0a.1.0.4", undefined],
  ["10.1.0.256", undefined],
  ["fe80::1%eth0", undefined],
  [" 10.1.0.4", undefined],
  ["", undefined],
])("the family of the address %j is %s", (text, family) => expect(addressFamily(text)).toBe(family));

test.each([
  ["0.0.0.0/0", "IPv4"],
  ["fd00::/128", "IPv6"],
  ["10.0.0.0/33", undefined],
  ["10.0.0.0/08", undefined],
  ["10.0.0.0", undefined],
])("the family of the range %j is %s", (text, family) => expect(cidrFamily(text)).toBe(family));

test.each([
  ["10.1.0.3", true, true],
  ["10.1.0.4", true, false],
  ["10.1.0.254", true, false],
  ["10.1.0.255", true, true],
  ["10.1.1.0", false, false],
  ["::a01:4", false, false],
])("%s is in 10.1.0.0/24: %s; is reserved there: %s", (address, inside, reserved) => {
  expect([cidrContains("10.1.0.0/24", address), isReservedIn("10.1.0.0/24", address)]).toEqual([inside, reserved]);
});

test("ranges overlap only within one family", () => {
  const others = ["10.1.2.0/24", "10.2.0.0/16", "::/0"];
  expect(others.map((other) => cidrsOverlap("10.1.0.0/16", other))).toEqual([true, false, false]);
});

test("host bits are noticed", () => expect(["10.1.0.1/24", "10.1.0.0/24"].map(hasHostBits)).toEqual([true, false]));

test("an IPv6 address has one spelling", () => expect(canonicalAddress("FD00:0:0:0::0004")).toBe("fd00::4"));
