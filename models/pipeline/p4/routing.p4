// Chooses the egress port: route, selector, flow pin, divert, probe pin. Each
// later table overrules the ones before it.
#ifndef WEFT_ROUTING_P4
#define WEFT_ROUTING_P4

#include "headers.p4"

const bit<16> WHOLE_SHARE = 256;

#define WEFT_FLOW_KEY                             \
    meta.src:      exact @name("src");            \
    meta.dst:      exact @name("dst");            \
    meta.protocol: exact @name("protocol");       \
    meta.src_port: exact @name("src_port");       \
    meta.dst_port: exact @name("dst_port");

// CRC is linear, so a salt in its input would only relabel the buckets, and
// flows that met at one tier would meet again at the next. The multiplications
// after the salt are what make switches choose independently.
control WeftHash(inout weft_metadata_t meta) {
    apply {
        bit<32> h;
        hash(h, HashAlgorithm.crc32, 32w0,
             { meta.src, meta.dst, meta.protocol, meta.src_port, meta.dst_port },
             64w0x100000000);
        h = (h ^ meta.salt) * 0x9e3779b1;
        h = (h ^ (h >> 15)) * 0x85ebca6b;
        meta.selector_hash = h[31:16];
        h = (h ^ (h >> 13)) * 0xc2b2ae35;
        meta.detour_hash = h[31:16];
        h = (h ^ (h >> 16)) * 0x27d4eb2f;
        meta.share_hash = (bit<16>) h[31:24];
    }
}

control WeftRouting(inout weft_headers_t hdr, inout weft_metadata_t meta) {
    @name(".weft_to_leaf") action to_leaf(destination_t destination, group_t group) {
        meta.destination = destination;
        meta.group = group;
    }

    @name(".weft_to_host") action to_host(port_t port, mac_t mac) {
        meta.port = port;
        meta.next_mac = mac;
        meta.rule = RULE_HOST;
    }

    @name(".weft_no_route") action no_route() {
        meta.group = 0;
    }

    @name(".weft_to_port") action to_port(port_t port) {
        meta.port = port;
    }

    // A share of 0 exempts a destination from a broader divert.
    @name(".weft_divert_share") action divert_share(group_t detour, bit<16> share) {
        meta.detour = detour;
        meta.share = share;
    }

    @name(".weft_route_v4") table route_v4 {
        key = { hdr.ipv4.dst: lpm @name("dst"); }
        actions = { to_leaf; to_host; no_route; }
        const default_action = no_route;
        size = 16384;
    }

    @name(".weft_route_v6") table route_v6 {
        key = { hdr.ipv6.dst: lpm @name("dst"); }
        actions = { to_leaf; to_host; no_route; }
        const default_action = no_route;
        size = 16384;
    }

    @name(".weft_selector_groups") @max_group_size(256)
    action_selector(HashAlgorithm.identity, 16384, 16) selector_groups;

    // Follows the cabling and is left alone when a link fails: taking a member
    // out of a group would move most of the flows on the other members too.
    @name(".weft_selector") table selector_table {
        key = {
            meta.group:         exact @name("group");
            meta.selector_hash: selector;
        }
        actions = { to_port; }
        implementation = selector_groups;
        size = 1024;
    }

    @name(".weft_flow_pin") table flow_pin {
        key = { WEFT_FLOW_KEY }
        actions = { to_port; @defaultonly NoAction; }
        const default_action = NoAction;
        size = 16384;
    }

    @name(".weft_divert") table divert {
        key = {
            meta.group:       exact   @name("group");
            meta.port:        exact   @name("port");
            meta.destination: ternary @name("destination");
        }
        actions = { divert_share; @defaultonly NoAction; }
        const default_action = NoAction;
        size = 4096;
    }

    @name(".weft_detour_groups") @max_group_size(256)
    action_selector(HashAlgorithm.identity, 16384, 16) detour_groups;

    @name(".weft_detour") table detour {
        key = {
            meta.detour:      exact @name("detour");
            meta.detour_hash: selector;
        }
        actions = { to_port; }
        implementation = detour_groups;
        size = 1024;
    }

    @name(".weft_probe_pin") table probe_pin {
        key = { WEFT_FLOW_KEY }
        actions = { to_port; @defaultonly NoAction; }
        const default_action = NoAction;
        size = 4096;
    }

    apply {
        meta.next_mac = meta.gateway_mac;
        if (hdr.ipv4.isValid()) {
            route_v4.apply();
        } else {
            route_v6.apply();
        }
        if (meta.group == 0) {
            return;
        }

        WeftHash.apply(meta);
        if (selector_table.apply().miss) {
            return;
        }
        meta.rule = RULE_SELECTOR;
        if (flow_pin.apply().hit) {
            meta.rule = RULE_FLOW_PIN;
        }
        divert.apply();
        // A pinned flow yields to a drain, and not to a weight.
        if (meta.share_hash < meta.share && (meta.rule != RULE_FLOW_PIN || meta.share == WHOLE_SHARE)) {
            if (detour.apply().hit) {
                meta.rule = RULE_DIVERT;
            }
        }
        // A job's connected queue pair may share a RoCE probe's 5-tuple, and must
        // not follow it over a drained link.
        if (meta.roce && meta.opcode != BTH_UD_SEND_ONLY) {
            return;
        }
        if (probe_pin.apply().hit) {
            meta.rule = RULE_PROBE_PIN;
        }
    }
}

#endif
