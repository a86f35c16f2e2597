// Reads what payload.py wrote.

export async function readPayload(base64) {
  const text = atob(base64);
  const compressed = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) compressed[i] = text.charCodeAt(i);
  const stream = new Blob([compressed]).stream().pipeThrough(new DecompressionStream("gzip"));
  const buffer = await new Response(stream).arrayBuffer();
  const length = new DataView(buffer).getUint32(0, true);
  const bytes = new Uint8Array(buffer, 4 + length);
  const json = new TextDecoder().decode(new Uint8Array(buffer, 4, length));
  return JSON.parse(json, (_, value) => (value?.packed ? unpack(bytes, value.packed) : value));
}

function unpack(bytes, { start, rows, columns, planes, step, running }) {
  const words = new Int32Array(rows * columns);
  for (let column = 0; column < columns; column++) {
    for (let plane = 0; plane < planes; plane++) {
      for (let row = 0; row < rows; row++) words[row * columns + column] |= bytes[start++] << (8 * plane);
    }
  }
  if (step === null) return new Float32Array(words.buffer);
  for (let i = 0; i < words.length; i++) {
    words[i] = ((words[i] >>> 1) ^ -(words[i] & 1)) + (running && i >= columns ? words[i - columns] : 0);
  }
  if (step === 1) return words;
  const values = new Float32Array(words.length);
  for (let i = 0; i < words.length; i++) values[i] = step * words[i];
  return values;
}
