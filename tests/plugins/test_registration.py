import subprocess
import sys

from pythae_bf import registry


def test_every_evaluator_and_aligner_arrives_through_an_entry_point():
    evaluators = "fvh_lt dbsr_ls mig modularity jemmig sap dci mcc lssi_0 higgins kim_mnih udr"
    evaluators += " infomec"
    for kind, names in ("evaluator", evaluators), ("aligner", "gas hungarian"):
        for name in names.split():
            assert registry.lookup(kind, name).origin.name == "pythae-bf"


def test_importing_the_plugins_imports_no_heavy_library():
    code = (
        "import sys\n"
        "from pythae_bf_plugins import dbsr_ls, fvh_lt, gas, hungarian, methods, metrics\n"
        "print(*{'torch', 'sklearn', 'scipy', 'pandas'} & set(sys.modules))"
    )
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    assert done.stdout.strip() == ""
