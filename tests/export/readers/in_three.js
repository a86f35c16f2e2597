// node in_three.js FILE.glb [SECONDS]: prints what three.js makes of a character at that time, or of splats.

import { readFileSync } from "node:fs";
import { AnimationMixer, Texture, Vector3 } from "three";
import { GLTFGaussianSplatLoaderExtension } from "three/addons/loaders/GLTFGaussianSplatLoaderExtension.js";
import { GLTFLoader } from "three/addons/loaders/GLTFLoader.js";

const [file, seconds] = process.argv.slice(2);
const loader = new GLTFLoader()
  .register((parser) => new GLTFGaussianSplatLoaderExtension(parser))
  .register(() => ({ name: "Node.js decodes no images", loadTexture: async () => new Texture() }));
const { scene, animations } = await loader.parseAsync(new Uint8Array(readFileSync(file)).buffer, "");

const mesh = scene.getObjectByProperty("isSkinnedMesh", true);
if (mesh) {
  const vertices = () => {
    scene.updateMatrixWorld(true);
    const at = (_, index) => mesh.localToWorld(mesh.getVertexPosition(index, new Vector3())).toArray();
    return Array.from({ length: mesh.geometry.attributes.position.count }, at);
  };
  const standing = vertices();
  const mixer = new AnimationMixer(scene);
  mixer.clipAction(animations[0]).play();
  mixer.update(Number(seconds));
  const names = (items) => items.map(({ name }) => name);
  const [bones, clips, targets] = [names(mesh.skeleton.bones), names(animations), Object.keys(mesh.morphTargetDictionary)];
  console.log(JSON.stringify({ standing, played: vertices(), bones, clips, targets }));
} else {
  const attributes = Object.entries(scene.children[0].splatGeometry.attributes);
  console.log(JSON.stringify(Object.fromEntries(attributes.map(([name, { array }]) => [name, Array.from(array)]))));
}
