add_module(analysis
    SOURCES facts.c findings.c job_outcome.c network.c relay.c result.c untrusted.c verdict.c
        choice.c inventory.c linking.c
    LIBRARIES protocol PkgConfig::JANSSON)
