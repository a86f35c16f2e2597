run_if("keypoints", lambda settings: settings.landmarks.estimator != "holistic")


rule keypoints:
    """DWPose or RTMW through rtmlib, or mmpose's own output."""
    input:
        frames=WORK / "frames",
        weights=download(
            "keypoints", "splatar.perceive.weights.onnx_files", when=lambda settings: not settings.landmarks.file
        ),
        recipe=recipe("keypoints"),
    output:
        out=WORK / "keypoints.npy",
    log:
        LOGS / "keypoints.log",
    benchmark:
        BENCHMARKS / "keypoints.tsv"
    conda:
        ENVIRONMENT
    threads: 8
    resources:
        mem_mb=growing(3000),
        runtime=growing(60),
        gpu=gpu(lambda settings: not settings.landmarks.file),
    shell:
        "take_gpu {resources.gpu}; splatar keypoints --frames={input.frames:q} --out={output.out:q}"
        " --config={input.recipe:q} --threads={threads} --job-log={log:q}"
