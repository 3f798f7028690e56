/* What nccl-burn told of each GPU, and the judgement of it. */
#pragma once

#include <jansson.h>

/*
 * burn_to_json gives an object for each GPU. A figure that was not measured is null.
 *
 *   host, index, name, uuid, serial, pci
 *   shared_with    other hosts that have this same GPU, as the lab's do
 *   verdict        "pass", "fail" or "unknown"
 *   action         for one that fails: "return", "reset", "cool" or "inspect"; else null
 *   faults         the messages of its errors
 *   tflops         sustained bf16 on the tensor cores; fp16 on a GPU without bf16
 *   fp16_tflops, fp32_tflops, fp64_tflops
 *   memory_gbps, h2d_gbps, d2h_gbps, peer_gbps   in GB/s
 *   peers          those figures' medians over the GPUs of its model, if there are several
 *   published      those that are published for its model
 *   wrong          values that were wrong
 *   memory_tested  bytes
 *   max_celsius, max_watts, limit_watts
 *   throttled      {"thermal": 0.4}: the share of the samples with each reason
 *   counters       {"ecc_corrected": [before, after]}
 *   xids           those raised under load
 *   samples        {"seconds": [], "mhz": [], "celsius": [], "watts": []}: at most 240 of each
 */
