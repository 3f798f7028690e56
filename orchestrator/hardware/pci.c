#include "hardware/pci.h"

#include <math.h>
#include <string.h>

#include "common/text.h"

/* Of a lane, after encoding and packet headers: NCCL's own figure. */
#define GIGABYTES_PER_GIGATRANSFER (12.0 / 16 / 8)

/* The root complex, a root port, and a switch's upstream port. */
enum {
    DEPTH_OF_A_SWITCH = 3
};

struct string_list pci_path(const struct facts *facts, const char *address)
{
    struct string_list path = {0};
    const char *text = address ? fact_text(facts, "pci/%s/path", address) : NULL;
    text_split(text ? text : "", " ", &path);
    return path;
}

size_t pci_paths_share(const struct string_list *one, const struct string_list *other)
{
    size_t shared = 0;
    while (shared < one->count && shared < other->count &&
           strcmp(one->items[shared], other->items[shared]) == 0)
        shared++;
    return shared;
}

static enum pci_distance distance_between_roots(const struct facts *facts, const char *one,
                                                const char *other)
{
    double first = fact_number(facts, "pci/%s/numa", one);
    double second = fact_number(facts, "pci/%s/numa", other);
    /* A machine with one node gives its devices none. */
    return first == second || (isnan(first) && isnan(second)) ? PCI_NODE : PCI_SYS;
}

enum pci_distance pci_distance(const struct facts *facts, const char *one, const char *other)
{
    AUTO(string_list) first = pci_path(facts, one);
    AUTO(string_list) second = pci_path(facts, other);
    size_t shared = pci_paths_share(&first, &second);
    size_t longest = first.count > second.count ? first.count : second.count;
    enum pci_distance distance = PCI_PXB;
    if (first.count < 2 || second.count < 2)
        distance = PCI_UNKNOWN;
    else if (shared == 0)
        distance = distance_between_roots(facts, one, other);
    else if (shared == 1)
        distance = PCI_PHB;
    else if (longest - shared <= (shared < DEPTH_OF_A_SWITCH ? 1 : 2))
        distance = PCI_PIX;
    return distance;
}

const char *pci_distance_name(enum pci_distance distance)
{
    static const char *const names[] = {"PIX", "PXB", "PHB", "NODE", "SYS", "?"};
    return names[distance];
}

double pci_link_limit(const struct facts *facts, const char *address, const char *quantity)
{
    AUTO(string_list) path = pci_path(facts, address);
    double limit = address ? fact_number(facts, "pci/%s/max_%s", address, quantity) : NAN;
    /* A hypervisor makes up its bridges' figures. */
    double above = path.count > 2 && fact_number(facts, "system/virtual") != 1
                       ? fact_number(facts, "pci/%s/max_%s", path.items[path.count - 2], quantity)
                       : NAN;
    return above < limit ? above : limit;
}

double pci_link_bandwidth(double speed, double width)
{
    /* Gen1 and Gen2 spend a fifth on their encoding. */
    return width * speed * GIGABYTES_PER_GIGATRANSFER * (speed < 8 ? 0.8 : 1);
}

double pci_bandwidth(const struct facts *facts, const char *address)
{
    if (!address)
        return NAN;
    double width = fact_number(facts, "pci/%s/width", address);
    /* A guest cannot see the slot, and clouds put x16 cards in x8 ones. */
    if (fact_number(facts, "system/virtual") != 1)
        width = fmax(width, pci_link_limit(facts, address, "width"));
    return pci_link_bandwidth(pci_link_limit(facts, address, "speed"), width);
}

double pci_payload(const struct facts *facts, const char *address)
{
    return 1.05 * pci_bandwidth(facts, address);
}
