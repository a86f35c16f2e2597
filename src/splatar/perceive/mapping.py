"""From matched features to a model: COLMAP's usual mapper, and a way for a camera that only sways in the hand.

Both use one thread, because the order of a threaded sum changes the model from run to run.
"""

import copy
from pathlib import Path

import numpy as np
import pycolmap

MAX_MISS = 2.0  # pixels, for one match. At COLMAP's 4, a few steps' parallax passes for a pan
_SMALL_ANGLE = 0.1  # degrees between a point's rays
_SWAY_TRACKS = 2500
_LOSS_SCALE = 0.5  # pixels
_HOLLOW_COST = 1.05  # the factor on the cost of a model that is further away at the foot of its frames


def map_travel(database: Path, images: Path, count: int) -> pycolmap.Reconstruction | None:
    """Incremental mapping of `count` frames. It needs two whose rays meet at several degrees."""
    options = pycolmap.IncrementalPipelineOptions(
        num_threads=1, random_seed=0, max_num_models=3, min_model_size=count // 2, init_num_trials=10
    )
    options.ba_global_frames_ratio = options.ba_global_points_ratio = 1.4
    options.ba_global_max_refinements, options.ba_local_max_refinements = 2, 1
    options.ba_local_function_tolerance = options.ba_global_function_tolerance = 1e-5
    options.mapper.filter_max_reproj_error = MAX_MISS
    options.mapper.init_max_forward_motion = 1  # people walk straight at their subject
    return _largest(pycolmap.incremental_mapping(database, images, database.parent, options))


def map_sway(database: Path, images: Path, count: int) -> pycolmap.Reconstruction | None:
    """Global mapping, in which all frames together show the depth that no two of them do.

    So little parallax fits the scene turned inside out nearly as well, so both are adjusted and compared.
    Where they are close, the floor decides: it is nearest at the foot of the frame.
    """
    options = pycolmap.GlobalPipelineOptions(num_threads=1, random_seed=0, min_model_size=count // 2)
    mapper = options.mapper
    mapper.min_tri_angle_deg, mapper.keep_max_num_tracks, mapper.skip_retriangulation = _SMALL_ANGLE, _SWAY_TRACKS, True
    mapper.global_positioning.use_gpu = mapper.bundle_adjustment.ceres.use_gpu = False
    mapper.bundle_adjustment.ceres.solver_options.max_num_iterations, mapper.ba_num_iterations = 20, 1
    model = _largest(pycolmap.global_mapping(database, images, database.parent, options))
    if model is None or not model.num_points3D():
        return model
    model = min(model, _inside_out(model), key=lambda one: _adjusted_cost(one) * (_HOLLOW_COST if _hollow(one) else 1))
    pycolmap.ObservationManager(model).filter_all_points3D(MAX_MISS, _SMALL_ANGLE)
    model.extract_colors_for_all_images(images)
    return model


def _largest(models: dict[int, pycolmap.Reconstruction]) -> pycolmap.Reconstruction | None:
    return max(models.values(), key=lambda model: model.num_reg_images(), default=None)


def _inside_out(model: pycolmap.Reconstruction) -> pycolmap.Reconstruction:
    """The model with near and far exchanged, and its cameras placed anew."""
    twin = copy.deepcopy(model)
    images = [twin.images[key] for key in twin.reg_image_ids()]
    centre = np.mean([image.projection_center() for image in images], 0)
    rays = np.array([point.xyz for point in twin.points3D.values()]) - centre
    nearness = 1 / np.linalg.norm(rays, axis=1, keepdims=True)
    far, near = np.percentile(nearness, [2, 98])
    for point, xyz in zip(
        twin.points3D.values(), rays * nearness / (near + far - nearness.clip(far, near)), strict=True
    ):
        point.xyz = centre + xyz
    for image in images:
        seen = image.get_observation_points2D()
        pixels, points = [one.xy for one in seen], [twin.points3D[one.point3D_id].xyz for one in seen]
        if seen and (
            found := pycolmap.refine_absolute_pose(
                image.cam_from_world(), pixels, points, [True] * len(seen), twin.cameras[image.camera_id]
            )
        ):
            twin.frames[image.frame_id].rig_from_world = found["cam_from_world"]
    return twin


def _adjusted_cost(model: pycolmap.Reconstruction) -> float:
    """Bundle-adjust the model in place."""
    options, config = pycolmap.BundleAdjustmentOptions(print_summary=False), pycolmap.BundleAdjustmentConfig()
    options.ceres.loss_function_type, options.ceres.loss_function_scale = pycolmap.LossFunctionType.CAUCHY, _LOSS_SCALE
    solver = options.ceres.solver_options
    solver.num_threads, solver.max_num_iterations, solver.function_tolerance = 1, 40, 1e-5
    for key in model.reg_image_ids():
        config.add_image(key)
    config.fix_gauge(pycolmap.BundleAdjustmentGauge.THREE_POINTS)
    summary = pycolmap.create_default_ceres_bundle_adjuster(options, config, model).solve()
    return summary.ceres_summary.final_cost  # type: ignore[attr-defined]


def _hollow(model: pycolmap.Reconstruction) -> bool:
    """Whether the tenth of the points that are seen lowest are further away than the rest."""
    heights, distances = np.transpose(
        [
            (seen.xy[1], np.linalg.norm(model.points3D[seen.point3D_id].xyz - centre))
            for image in map(model.image, model.reg_image_ids())
            for centre in [image.projection_center()]
            for seen in image.get_observation_points2D()
        ]
    )
    return bool(np.median(distances[heights >= np.percentile(heights, 90)]) > np.median(distances))
