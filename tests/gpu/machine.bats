#!/usr/bin/env bats
# What the rules on machines read of a real GPU, and a recording of it.

load lab

setup() {
    lab_start 2
}

smi() {
    nvidia-smi "--query-gpu=$1" --format=csv,noheader --id=0
}

@test "the probe reads the serial, VBIOS and PCIe generation that nvidia-smi does" {
    run_json info
    local gpu='.hosts[0].facts.details.gpu["0"]'
    assert_json "$gpu.vbios" "\"$(smi vbios_version)\""
    assert_json "$gpu.serial // \"[N/A]\"" "\"$(smi serial)\""
    assert_json "$gpu.max_generation // \"[N/A]\"" "\"$(smi pcie.link.gen.max)\""
}

@test "a healthy GPU's link is not blamed under load, and its recording gives the same findings" {
    local faults='[.findings[] | select(.severity == "error" or .severity == "warning") | .id] | sort'
    run_json check
    assert_json '[.findings[] | select(.id | test("^(pcie|nvlink|imex|topology)"))]' '[]'
    local live
    live=$(jq --compact-output "$faults" <<<"$output")
    orchestrate info --record hosts.json
    run --separate-stderr "$CONTROLLER" --json check --replay hosts.json
    assert_json "$faults" "$live"
}
