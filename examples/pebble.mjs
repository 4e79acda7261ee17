// Runs a module that pebble.py has written:   node pebble.mjs primes.wasm
import { readFileSync } from "node:fs";

function string(address) {
  const bytes = new Uint8Array(program.memory.buffer, address);
  return new TextDecoder().decode(bytes.subarray(0, bytes.indexOf(0)));
}

// As C's %g.
function general(x) {
  if (!Number.isFinite(x)) return Number.isNaN(x) ? "nan" : x < 0 ? "-inf" : "inf";
  const [digits, exponent] = x.toExponential(5).split("e").map(Number);
  if (exponent >= -4 && exponent < 6) return Object.is(x, -0) ? "-0" : `${+x.toPrecision(6)}`;
  return `${digits}e${exponent < 0 ? "-" : "+"}${`${Math.abs(exponent)}`.padStart(2, "0")}`;
}

// The variadic arguments lie in memory, each aligned to its size.
function printf(format, address) {
  const memory = new DataView(program.memory.buffer);
  const next = (size) => (address = Math.ceil(address / size) * size + size) - size;
  const show = {
    "%lld": () => memory.getBigInt64(next(8), true),
    "%g": () => general(memory.getFloat64(next(8), true)),
    "%s": () => string(memory.getUint32(next(4), true)),
  };
  process.stdout.write(string(format).replace(/%(lld|g|s)/g, (field) => show[field]()));
  return 0;
}

// The optimiser may make this of a call of printf.
function puts(address) {
  console.log(string(address));
  return 0;
}

// A struct is returned through an address.
function ldiv(result, x, y) {
  new BigInt64Array(program.memory.buffer, result, 2).set([x / y, x % y]);
}

const maths = Object.getOwnPropertyNames(Math).map((name) => [name, Math[name]]);
maths.push(["fabs", Math.abs], ["fmod", (x, y) => x % y]);
const env = { ...Object.fromEntries(maths), printf, puts, ldiv };
const { instance } = await WebAssembly.instantiate(readFileSync(process.argv[2]), { env });
const program = instance.exports;
process.exitCode = program.main();
