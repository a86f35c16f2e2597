// Mouse, touch and keys, as moves of the camera.

const TURN = 5; // radians for a drag over the stage's height
const LINE = 16; // pixels, for wheels that count in lines
const ARROWS = { ArrowLeft: [0.15, 0], ArrowRight: [-0.15, 0], ArrowUp: [0, -0.1], ArrowDown: [0, 0.1] };
const ZOOM_KEYS = { "+": 1.2, "=": 1.2, "-": 1 / 1.2 };

export function listenForGestures(element, orbit, changed) {
  const pointers = new Map();
  const on = (type, handle) => element.addEventListener(type, handle, { passive: false });

  on("pointerdown", (event) => {
    element.setPointerCapture(event.pointerId);
    pointers.set(event.pointerId, [event.clientX, event.clientY]);
  });
  on("pointermove", (event) => {
    const before = pointers.get(event.pointerId);
    if (!before) return;
    const now = [event.clientX, event.clientY];
    const [x, y] = now.map((value, k) => (value - before[k]) / element.clientHeight);
    pointers.set(event.pointerId, now);
    const other = [...pointers.values()].find((place) => place !== now);
    if (other) {
      const span = (place) => Math.max(1, Math.hypot(place[0] - other[0], place[1] - other[1]));
      orbit.zoom(span(now) / span(before));
      orbit.pan(x / 2, y / 2);
    } else if (event.shiftKey || event.buttons > 1) orbit.pan(x, y);
    else orbit.turn(-TURN * x, TURN * y);
    changed();
  });
  for (const type of ["pointerup", "pointercancel"]) on(type, (event) => pointers.delete(event.pointerId));
  on("contextmenu", (event) => event.preventDefault());

  on("wheel", (event) => {
    event.preventDefault();
    // A pinch on a touchpad arrives as small wheel steps with the control key.
    orbit.zoom(Math.exp(-event.deltaY * (event.deltaMode ? LINE : 1) * (event.ctrlKey ? 0.01 : 0.0015)));
    changed();
  });
  on("dblclick", () => {
    orbit.reset();
    changed();
  });
  on("keydown", (event) => {
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    if (event.key in ARROWS) orbit.turn(...ARROWS[event.key]);
    else if (event.key in ZOOM_KEYS) orbit.zoom(ZOOM_KEYS[event.key]);
    else return;
    event.preventDefault();
    changed();
  });
}
