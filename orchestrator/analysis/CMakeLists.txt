add_module(analysis
    SOURCES facts.c findings.c job_outcome.c network.c result.c untrusted.c verdict.c
    LIBRARIES protocol PkgConfig::JANSSON)
