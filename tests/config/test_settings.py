import pytest

from genomill.config.loading import load_settings
from genomill.config.reference import settings_reference
from genomill.errors import SettingsError
from tests.support import ROOT


@pytest.fixture
def load(tmp_path):
    def from_text(text):
        (tmp_path / "config.yaml").write_bytes(text.encode())
        return load_settings([tmp_path / "config.yaml"])

    return from_text


def run_with(keys):
    return f"genomes: {{paths: g}}\ndereplicate:\n  main: {{{keys}}}\n"


def test_the_shipped_config_is_valid():
    assert load_settings([ROOT / "config.yaml"]).pipelines == ["genomes", "dereplicate"]


def test_the_reference_is_current():
    assert (ROOT / "docs/settings.md").read_text() == settings_reference(), "run `make docs`"


def test_keys_override_the_preset_and_a_distance_brings_its_defaults(load):
    run = load(run_with("preset: TQMD, distance: igf, canonical: yes")).dereplicate["main"]
    assert (run.k, run.threshold, run.mode, run.canonical) == (12, 0.66, "loose", True)


def test_names_stay_text_in_a_file_from_windows(load):
    settings = load("\ufeffstore:\r\n" + run_with("include: [007, 1.10, no]").replace("\n", "\r\n"))
    assert settings.dereplicate["main"].include == ["007", "1.10", "no"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (run_with("treshold: 0.1"), "dereplicate.main: unknown key 'treshold'.*'threshold'"),
        (run_with("threshold: 95"), "dereplicate.main.threshold: .*found '95'"),
        (run_with("threshold: 0.95"), "for 95% ANI write 0.05"),
        (run_with("threshold: 0.1, representatives: 5"), "not both"),
        (run_with("preset: genus"), "dereplicate.main.preset: .*'species'"),
        (run_with("k: 32"), "dereplicate.main.k"),
        ("genomes: {paths: g}\ndereplicate: {preset: tqmd}", "under a run's name"),
        ("genomes: {paths: g}\ndereplicate: {../up: {}}", "use letters"),
        ("dereplicate: {main: {}}", "needs a `genomes` section"),
        ("genomes:", "name the genomes"),
        ("Genomes: {paths: g}", "did you mean 'genomes'"),
        ("store: a\nstore: b", "line 2: the key 'store' appears twice"),
        ("genomes:\n\tpaths: g", "line 2.*indent with spaces"),
    ],
)
def test_a_mistake_is_named(text, message, load):
    with pytest.raises(SettingsError, match=rf"config\.yaml.*{message}"):
        load(text)
