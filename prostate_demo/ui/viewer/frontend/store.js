// The voxel data of each viewer. It arrives in its own component, so that a click resends no volume.

export const LAYERS_EVENT = "prostate-demo:layers-changed";

/** Viewer key -> layer key -> a promise of the typed array. */
export const layerStore = (globalThis.prostateDemoLayers ??= new Map());

/** The scene with each layer reference resolved, or null if its voxel data has yet to arrive. */
export async function resolveScene(text) {
  const { key, layers: descriptions } = JSON.parse(text);
  const promises = descriptions.map((layer) => layerStore.get(key)?.get(layer.key));
  if (promises.includes(undefined)) return null;
  const arrays = await Promise.all(promises);
  const layers = descriptions.map((layer, index) => ({ ...layer, values: arrays[index] }));
  return JSON.parse(text, (_, value) => (value?.$layer == null ? value : layers[value.$layer]));
}
