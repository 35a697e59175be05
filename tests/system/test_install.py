"""The package as users get it, away from the checkout. Only its dependencies are shared with this environment."""

import os
import subprocess
import sys
import sysconfig
import textwrap
from pathlib import Path

import pytest
from support import ROOT, write_study

pytestmark = pytest.mark.slow


def run(*line, **options):
    done = subprocess.run(list(map(str, line)), capture_output=True, encoding="utf-8", **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_the_demo_runs_once_installed(tmp_path, source):
    if source == "git" and not (ROOT / ".git").exists():
        pytest.skip("this is no clone")
    run(sys.executable, "-m", "venv", "--without-pip", tmp_path / "env")
    pip, packages = (sys.executable, "-m", "pip"), next(tmp_path.glob("env/lib/*/site-packages"))
    if source == "wheel":
        run(*pip, "wheel", "--no-deps", "--wheel-dir", tmp_path, ROOT)
    package = next(tmp_path.glob("*.whl"), f"git+{ROOT.as_uri()}")
    run(*pip, "--python", tmp_path / "env/bin/python", "install", "--no-deps", package)
    (packages / "shared.pth").write_text(sysconfig.get_path("purelib"))
    found = run(tmp_path / "env/bin/python", "-c", "import mammolab; print(mammolab.__file__)", cwd=tmp_path)
    assert Path(found).is_relative_to(packages) and list(packages.glob("mammolab-*/licenses/LICENSE"))
    # Without UTF-8 as the default, as on Windows.
    plain = os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    assert "×" in subprocess.check_output(
        [tmp_path / "env/bin/mammolab", "demo"], cwd=tmp_path, env=plain, stderr=subprocess.STDOUT, encoding="utf-8"
    )
    assert "synthetic" in (tmp_path / "mammolab-demo/report.html").read_text(encoding="utf-8")
    names = {file.name for file in (tmp_path / "mammolab-demo").rglob("*")}
    assert not [name for name in names if set(name) & set('<>:"\\|?*') or name.endswith((" ", "."))]


def test_a_script_without_a_main_guard_runs_once_under_spawn(cohort, tmp_path):
    write_study(tmp_path, cohort)
    script = """
        import multiprocessing, os
        import mammolab
        from mammolab.files import parallel

        multiprocessing.set_start_method("spawn")
        del os.fork
        parallel._ITEMS_WORTH_PROCESSES = 0
        print("started")
        print(len(mammolab.run("study.toml", out="run", settings={"compute.processes": 2}).predictions))
    """
    (tmp_path / "script.py").write_text(textwrap.dedent(script))
    own_cache = os.environ | {"MAMMOLAB_CACHE": str(tmp_path / "cache")}
    assert run(sys.executable, "script.py", cwd=tmp_path, env=own_cache).split() == ["started", "48"]


@pytest.mark.parametrize(
    ("missing", "arguments", "extra"),
    [
        ("onnxruntime", "export {run}/models/plain/malignancy", "export"),
        ("ray", "run {run}/study.toml --cluster 127.0.0.1:1", "ray"),
    ],
)
def test_a_missing_extra_names_its_install_command(finished, tmp_path, missing, arguments, extra):
    code = f"import sys; sys.modules['{missing}'] = None; from mammolab.cli import main; main()"
    line = [sys.executable, "-c", code, *arguments.format(run=finished.folder).split(), "--out", tmp_path / "out"]
    assert f'pip install "mammolab[{extra}]"' in subprocess.run(line, capture_output=True, text=True).stderr


@pytest.mark.parametrize("features", ["+avx,+avx2,+fma", ""])
def test_the_lesion_cnns_kernels_on_other_processors(tmp_path, features):
    if features and "avx2" not in Path("/proc/cpuinfo").read_text():
        pytest.skip("this processor cannot run that code")
    other = {"NUMBA_CPU_NAME": "generic", "NUMBA_CPU_FEATURES": features, "NUMBA_CACHE_DIR": str(tmp_path)}
    run(sys.executable, "-m", "pytest", "tests/networks/test_pooled_convolution.py", cwd=ROOT, env=os.environ | other)
