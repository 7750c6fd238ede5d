import pytest

from bnn.errors import BnnError
from bnn.train.recipe import Recipe, built_in_recipes, load_recipe


def test_built_in_recipes_load_by_name():
    recipes = {name: load_recipe(name) for name in built_in_recipes()}
    assert recipes["mnist-lfc"].layers == (1024, 1024, 1024)
    assert recipes["ternary"].weights == "ternary" and not recipes["majority"].batch_norm


def test_a_file_saved_on_windows_overrides_only_what_it_sets(tmp_path):
    (tmp_path / "mine.toml").write_bytes(b"\xef\xbb\xbflayers = [33, 7]\r\nshift = 0\r\n")
    assert load_recipe(tmp_path / "mine.toml") == Recipe(layers=(33, 7), shift=0)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "sets nothing"),
        ("epoch = 3", "no setting 'epoch'. Use epochs"),
        ("[model]\nlayers = [8]", "no setting 'model'"),
        ("epochs = 0", "epochs must be a whole number"),
        ("epochs = 2.5", "epochs must be a whole number"),
        ("epochs = true", "epochs must be a whole number"),
        ("seed = -1", "seed must be"),
        ("layers = 64", "layers must be a list"),
        ("layers = [64, 0]", "layers must be whole numbers"),
        ("weights = 3", "'binary' or 'ternary'"),
        ("sparsity = 0.5", 'weights = "ternary"'),
        ("weights = 'ternary'\nsparsity = 50", "sparsity must be a number from"),
        ("learning_rate = nan", "learning_rate must be"),
        ("input_threshold = 'half'", "input_threshold must be"),
        ("batch_norm = 'no'", "true or false"),
        ("bits = 16", "bits must be a whole number from 1 to 8"),
        ("activation_bits = true", "activation_bits must be"),
        ("input_bits = 9", "input_bits must be"),
        ("input_bits = 2\nthermometer = 4", "Choose one"),
        ("weights = 'ternary'\nweight_bits = 4", "Choose one"),
        ("input_shape = 28", "input_shape must be"),
        ("table = 'a.csv'", "table must be a section"),
        ("[table]\nlable = 'y'", "no setting 'lable'. Use label"),
        ("[[layers]]\nkind = 'dense'\nneurons = 8\nepochs = 3", "'dense1'.*no setting 'epochs'"),
        ("layers = [", "TOML"),
        pytest.param("#" * 70_000, "limit of 64 kB", id="huge"),
    ],
)
def test_bad_recipes(tmp_path, text, message):
    (tmp_path / "bad.toml").write_text(text)
    with pytest.raises(BnnError, match=f"bad.toml.*{message}"):
        load_recipe(tmp_path / "bad.toml")


def test_an_unknown_name_lists_the_known_ones():
    with pytest.raises(BnnError, match="quickstart"):
        load_recipe("quick")
