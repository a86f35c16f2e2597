// Joins the parts, and draws a frame whenever something has changed.

import { drawFloor } from "floor.js";
import { listenForGestures } from "gestures.js";
import { Mesh } from "mesh.js";
import { Orbit } from "orbit.js";
import { Pace } from "pace.js";
import { Panel } from "panel.js";
import { Player } from "player.js";
import { Renderer } from "renderer.js";
import { boneMaps, targetWeights, triple } from "rig.js";
import { Splats } from "splats.js";

const LONGEST_STEP = 0.25; // seconds: after a hidden tab or a stall, the motion goes on from where it was

export class Viewer {
  #requested = false;
  #lastTime = null; // of the frame before, during a movement

  constructor(gl, data) {
    this.data = data;
    this.canvas = gl.canvas;
    this.floor = document.getElementById("floor");
    this.calm = matchMedia("(prefers-reduced-motion: reduce)").matches;
    this.pose = new Float32Array(data.rest.length + data.shapeCount);
    this.mesh = new Mesh(data.mesh);
    this.splats = new Splats(data.splats, data.constants);
    this.orbit = new Orbit();
    this.pace = new Pace();

    const changed = () => this.request();
    const startRenderer = () => {
      this.renderer = new Renderer(gl, data, this.mesh, this.splats);
      changed();
    };
    startRenderer();
    this.canvas.addEventListener("webglcontextlost", (event) => event.preventDefault()); // asks to have it back
    this.canvas.addEventListener("webglcontextrestored", startRenderer);

    this.player = new Player(data, !this.calm, changed);
    this.panel = new Panel(data.tabs, (view) => this.orbit.look(view), changed);
    listenForGestures(this.canvas, this.orbit, changed);
    new ResizeObserver(changed).observe(this.canvas);
    document.getElementById("reset").addEventListener("click", () => {
      this.panel.reset();
      this.orbit.reset();
      changed();
    });
  }

  request() {
    if (!this.#requested) requestAnimationFrame((time) => this.#frame(time / 1000));
    this.#requested = this.canvas.ariaBusy = true;
  }

  #frame(time) {
    this.#requested = false;
    const seconds = this.#lastTime === null ? 1 / 60 : time - this.#lastTime;
    if (this.#lastTime !== null) this.pace.record(seconds);
    this.player.advance(Math.min(seconds, LONGEST_STEP));
    this.poseMesh();
    const moving = this.orbit.follow(this.mesh.positions, this.calm ? Infinity : seconds) || this.player.playing;
    this.#resize(moving);
    this.draw();
    this.#lastTime = moving ? time : null;
    if (moving) this.request();
    else this.canvas.ariaBusy = false;
  }

  poseMesh() {
    const { pose, data } = this;
    this.player.sample(pose.fill(0));
    this.panel.apply(pose);
    this.mesh.pose(boneMaps(data.rig, pose), targetWeights(data.rig, pose));
  }

  /** Returns the camera. */
  draw() {
    const { mesh, data } = this, { retouch } = data.splats;
    const strength = retouch ? Math.min(Math.max(this.pose[data.rest.length + retouch.shape], 0), 1) : 0;
    const camera = this.orbit.camera(this.canvas.width, this.canvas.height);
    mesh.view(camera);
    this.renderer.draw(camera, mesh.carriers, this.splats.sorted(mesh.depthRows, strength), strength);
    drawFloor(this.floor, camera, this.data.soles.map((vertex) => triple(mesh.positions, vertex)));
    return camera;
  }

  #resize(moving) {
    for (const canvas of [this.canvas, this.floor]) {
      const density = this.pace.density(moving && canvas === this.canvas);
      const [width, height] = [canvas.clientWidth, canvas.clientHeight].map((side) => Math.round(density * side) || 1);
      if (canvas.width !== width || canvas.height !== height) Object.assign(canvas, { width, height });
    }
  }
}
