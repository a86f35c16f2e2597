"""Score a result of `splatar demo` against the demo's true motion, and in poses and from cameras it never saw.

python benchmarks/demo_scores.py [RESULTS]
"""

import argparse
from pathlib import Path

from splatar.body.model import BodyModel
from splatar.cli.messages import plain_errors
from splatar.cli.pipeline.cache import baked_body
from splatar.demo.person import DemoPerson
from splatar.demo.scoring import score_demo
from splatar.evaluate.metrics import mean_scores


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("results", type=Path, nargs="?", default="results", help="its --out, or the subject's folder")
    results = parser.parse_args().results
    subject = results / "demo" if (results / "demo").is_dir() else results
    scores = score_demo(DemoPerson(BodyModel.load(baked_body())), subject)

    print(f"joint error    {1000 * scores.motion.joints:6.1f} mm")
    print(f"finger error   {1000 * scores.motion.fingers:6.1f} mm from the wrist")
    print(f"up direction   {scores.motion.tilt:6.1f} degrees off")
    print(f"size           {1 / scores.motion.scale:6.3f} of the true one")
    print(f"focal length   {scores.focal:6.3f} of the true one")
    print(f"\n{'unseen pose':12} {'psnr':>6} {'ssim':>6} {'inside':>6} {'iou':>6}")
    means = {name: mean_scores(views) for name, views in scores.unseen.items()}
    for name, mean in (*means.items(), ("all", mean_scores([*means.values()]))):
        print(f"{name:12} {mean.psnr:6.2f} {mean.ssim:6.3f} {mean.inside:6.2f} {mean.iou:6.3f}")


if __name__ == "__main__":
    with plain_errors():
        main()
