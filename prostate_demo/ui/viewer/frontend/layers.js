// The component that receives voxel data: a header length, a JSON header, then encoded arrays.
import { LAYERS_EVENT, layerStore } from "./store.js";

const DIFFERENCE_BIAS = 128;

/** The inverse of `encode_levels` in codec.py. */
async function decodeLevels(bytes, itemSize) {
  const stream = new Response(bytes).body.pipeThrough(new DecompressionStream("deflate"));
  const planes = new Uint8Array(await new Response(stream).arrayBuffer());
  const count = planes.length / itemSize;
  const levels = itemSize === 2 ? new Uint16Array(count) : new Uint8Array(count);
  for (let index = 0, level = 0; index < count; index++) {
    const difference = itemSize === 2 ? planes[index] | (planes[count + index] << 8) : planes[index];
    levels[index] = level = (level + difference - DIFFERENCE_BIAS) & 0xffff;
  }
  return levels;
}

export default function ({ data }) {
  let offset = 4 + new DataView(data.buffer, data.byteOffset).getUint32(0, true);
  const header = JSON.parse(new TextDecoder().decode(data.subarray(4, offset)));
  const previous = layerStore.get(header.key);
  const entries = header.layers.map(({ key, length, item_size: itemSize }) => {
    const bytes = data.subarray(offset, (offset += length));
    return [key, previous?.get(key) ?? decodeLevels(bytes, itemSize)];
  });
  layerStore.set(header.key, new Map(entries));
  dispatchEvent(new Event(LAYERS_EVENT));
}
