/*
 * nccl-verbs, which does on a host what NCCL would do with libibverbs.
 *
 *   nccl-verbs list TOPIC
 *
 * tells as nccl-probe does. The fact TOPIC/device/NAME is "" for each device that opens, or else
 * the reason.
 *
 *   nccl-verbs send TRAFFIC_CLASS SERVICE_LEVEL PKEY_INDEX [DEVICE PORT GID_INDEX]...
 *
 * makes a reliable connection for each triple. The controller carries the addresses between the
 * hosts, so they need no socket. In each step it writes a line for every connection:
 *
 *   step      it first reads, for each     and then writes
 *   open                                   its MTU and its card; or 0 and why it has none
 *   connect   the peer's card, or ""       ""
 *   send      ""                           the largest packet that arrived, and why no larger did
 *
 * Its peers may still be sending then, so it stays until its input ends.
 */
#pragma once

enum {
    VERBS_CARD_DIGITS = 80, /* a card is in hexadecimal */
};
