from pythae_bf import registry


def test_every_evaluator_and_aligner_arrives_through_an_entry_point():
    evaluators = "fvh_lt dbsr_ls mig modularity jemmig sap dci mcc lssi_0 higgins kim_mnih udr"
    evaluators += " infomec"
    for kind, names in ("evaluator", evaluators), ("aligner", "gas hungarian"):
        for name in names.split():
            assert registry.lookup(kind, name).origin.name == "pythae-bf"
