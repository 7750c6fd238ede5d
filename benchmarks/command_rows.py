"""What `benchmarks.commands` runs. A row may use what an earlier one wrote, and names it."""

from dataclasses import dataclass

_REMARKS = ("a ", "an ", "pictures", "spiking", "C")


@dataclass(frozen=True)
class Row:
    """`line` is a command, or else Python. `input` is a key of `INPUTS`."""

    name: str
    input: str
    line: str
    needs: str | None = None

    @property
    def title(self):
        names = self.name.split(", ")
        names[0] = "bnn " * self.line.startswith("bnn ") + names[0]
        return ", ".join(n if n.startswith(_REMARKS) else f"`{n}`" for n in names)


# Small, and ten times the usual size.
SIZES = {
    "neurons": (40, 1100),
    "channels": (6, 150),
    "spiking channels": (6, 150),
    "samples": (120, 100_000),
    "training samples": (600, 50_000),
    "simulated samples": (12, 10_000),
    "clips": (12, 1000),
    "files": (24, 10_000),
    "recordings": (24, 2000),
    "rows": (120, 100_000),
    "side": (120, 3500),
    "photo side": (480, 6000),
    "events": (10_000, 10_000_000),
    "boxes": (100, 100_000),
}
SMALL, LARGE = ({key: pair[n] for key, pair in SIZES.items()} for n in (0, 1))

INPUTS = {
    "none": "",
    "dense": "Dense, 3 layers of {neurons} neurons",
    "conv": "CNN, {channels} channels",
    "spiking": "Spiking CNN, {spiking channels} channels",
    "sent": "{clips} samples",
    "samples": "{samples} samples",
    "training": "{training samples} samples",
    "simulated": "{simulated samples} samples",
    "clips": "{clips} clips",
    "files": "{files} pictures",
    "recordings": "{recordings} recordings",
    "rows": "{rows} rows",
    "scene": "{side} pixels a side",
    "photo": "{photo side} pixels wide",
    "events": "{events} events",
    "boxes": "{boxes} boxes",
}

_SCALE = "--input-scale 1/255"
_SCORING = "network, x = bnn.load('usual.bnn'), np.load('samples.npy'); network.{}(x)"
_CLIPS = "network, x = bnn.load('keyword.bnn'), np.load('clips.npy'); "
_GRAPH = "bnn.load('usual.bnn').graph"
_SERVED = """
import threading
with bnn.listen('usual') as server:
    (thread := threading.Thread(target=server.serve)).start()
    try:
        bnn.run(server.url, 'sent.npy', timeout=60)
    finally:
        server.stop(), thread.join()
"""

ROWS = (
    Row("--help", "none", "bnn --help"),
    Row("doctor", "none", "bnn doctor"),
    Row("quickstart", "training", "bnn quickstart --data training.npz --epochs 1 -o quick"),
    Row("train", "training", "bnn train --data training.npz --layers 200,200 --epochs 1 -o t.bnn"),
    Row("train spiking", "recordings", "bnn train spiking --data recordings --epochs 1 -o s.bnn"),
    Row(
        "distill",
        "training",
        f"bnn distill model.onnx --data taught.npz {_SCALE} --layers 200,200 --epochs 1 -o d.bnn",
    ),
    Row(
        "compress",
        "training",
        f"bnn compress model.onnx --data training.npz {_SCALE} --terms 2 --max-loss 100 -o c.bnn",
    ),
    Row("export --to qonnx", "dense", "bnn export dense.bnn --to qonnx -o dense.onnx"),
    Row("import", "dense", "bnn import dense.onnx -o imported.bnn", "export --to qonnx"),
    Row("export --to c", "conv", "bnn export conv.bnn --to c -o c"),
    Row("inspect", "dense", "bnn inspect dense.bnn"),
    Row("eval", "samples", "bnn eval usual.bnn --data samples.npz"),
    Row("predict, an array", "samples", "bnn predict usual.bnn samples.npy --json"),
    Row("predict, pictures", "files", "bnn predict usual.bnn pictures/*/*.png"),
    Row("predict, a scene", "scene", "bnn predict scene.bnn scene.tif --detect raft -o masks"),
    Row("detect", "events", "bnn detect detector.bnn events.dat --json"),
    Row("pack", "dense", "bnn pack dense.bnn --format coe -o packed"),
    Row("fit, an engine", "dense", "bnn fit dense.bnn"),
    Row("fit, a pipeline", "conv", "bnn fit conv.bnn"),
    Row("fit, spiking", "spiking", "bnn fit spiking.bnn"),
    Row("build, an engine", "dense", "bnn build dense.bnn -o engine"),
    Row("build, a pipeline", "conv", "bnn build conv.bnn -o pipeline"),
    Row("build, spiking", "spiking", "bnn build spiking.bnn -o spiking"),
    Row("demo", "dense", "bnn demo digits.bnn --board ulx3s --device ecp5-85f -o demo"),
    Row("sim, an engine", "simulated", "bnn sim usual --data simulated.npz --count 10000"),
    Row("sim, a pipeline", "conv", "bnn sim pipeline --count 4", "build, a pipeline"),
    Row("sim, spiking", "spiking", "bnn sim spiking --count 4", "build, spiking"),
    Row("sim, C", "conv", "bnn sim c --count 100 --simulator host", "export --to c"),
    Row("synth", "dense", "bnn synth engine --device xc7", "build, an engine"),
    Row(
        "explore",
        "dense",
        "bnn explore dense.bnn --device xc7 --arch engine --lanes 64 "
        "--points 1 --count 4 --workers 1 -o sweep",
    ),
    Row("report", "samples", "bnn report usual.bnn --data samples.npz -o report"),
    Row("listen, connect, run", "sent", _SERVED),
    Row("load, Network.save", "dense", "bnn.load('dense.bnn').save('copy.bnn')"),
    *(
        Row(f"Network.{method}", "samples", _SCORING.format(method))
        for method in ("scores", "outputs", "predict", "probabilities", "reference_scores")
    ),
    Row("Network.frames", "clips", _CLIPS + "network.frames(x)"),
    Row("Network.activity", "clips", _CLIPS + "network.activity(x)"),
    Row("Network.stream", "clips", _CLIPS + "[*map(network.stream().step, np.vstack(x))]"),
    Row("tiled", "scene", "bnn.tiled('scene.bnn', 'scene.tif', 96)"),
    Row(
        "load_data, training_splits, validation_split",
        "samples",
        "found = data.load_data('samples.npz'); "
        "data.validation_split(found, data.training_splits(found)[0], 0.1)",
    ),
    Row("load_data, pictures", "files", "data.load_data('pictures')"),
    Row("load_data, a table", "rows", "data.load_data('table.csv')"),
    Row("held_out", "samples", f"data.held_out('samples.npz', {_GRAPH})"),
    Row("simulation_samples", "samples", f"data.simulation_samples('samples.npz', {_GRAPH})"),
    Row("read_samples, read_batches", "samples", f"data.read_samples(['samples.npy'], {_GRAPH})"),
    Row("read_frame", "photo", "data.read_frame('photo.jpg')"),
    Row("load_clips", "recordings", "data.load_clips('recordings')"),
    Row("read_events", "events", "data.read_events('events.dat')"),
    Row("read_event_frames", "events", "sum(1 for _ in data.read_event_frames('events.dat'))"),
    Row("read_boxes", "boxes", "data.read_boxes('boxes.npy')"),
)
