// Starts the viewer, or says why it cannot.

import { readPayload } from "payload.js";
import { Viewer } from "viewer.js";

async function start() {
  const options = { antialias: false, depth: false, powerPreference: "high-performance" };
  const gl = document.getElementById("splats").getContext("webgl2", options);
  if (!gl) throw new Error("This page needs WebGL2, which this browser lacks or has switched off.");
  const source = document.getElementById("payload");
  const data = await readPayload(source.textContent).catch(() => {
    throw new Error("This page is damaged or incomplete; export or copy it again.");
  });
  source.remove();
  return new Viewer(gl, data);
}

export const viewer = start();

viewer.then(
  () => document.body.classList.add("ready"),
  (error) => (document.getElementById("status").textContent = error.message),
);
