// Headers and metadata of Weft's pipeline.
#ifndef WEFT_HEADERS_P4
#define WEFT_HEADERS_P4

typedef bit<48> mac_t;
typedef bit<9>  port_t;
typedef bit<32> group_t;

// A leaf's pod in the upper half and the leaf in the lower, so that one
// ternary entry can match a leaf, a pod or every destination.
typedef bit<32> destination_t;

const bit<16> ETHER_IPV4 = 0x0800;
const bit<16> ETHER_ARP  = 0x0806;
const bit<16> ETHER_IPV6 = 0x86dd;

const bit<8> IP_TCP    = 6;
const bit<8> IP_UDP    = 17;
const bit<8> IP_ICMPV6 = 58;

const bit<16> UDP_ROCE         = 4791;  // InfiniBand Architecture, annex A17
const bit<8>  BTH_UD_SEND_ONLY = 0x64;
const bit<32> PROBE_MAGIC      = 0x57454654;  // "WEFT"

const bit<16> UDP_VXLAN       = 4789;  // RFC 7348
const bit<16> UDP_VXLAN_LINUX = 8472;  // Linux's default, which is older

const bit<32> ETHERNET_BYTES = 14;

const bit<2> METER_GREEN = 0;

const bit<32> TRACE_TASKS = 4;

const bit<16> ARP_REQUEST = 1;  // RFC 826
const bit<16> ARP_REPLY   = 2;

const bit<8> ND_SOLICITATION  = 135;  // RFC 4861, section 4.3
const bit<8> ND_ADVERTISEMENT = 136;  // RFC 4861, section 4.4

// Where a copy was taken.
const bit<8> STAGE_INGRESS = 1;
const bit<8> STAGE_EGRESS  = 2;

// What became of the packet.
const bit<8> FORWARDED        = 0;
const bit<8> DROP_NO_ROUTE    = 1;
const bit<8> DROP_TTL_EXPIRED = 2;
const bit<8> DROP_DENIED      = 3;
const bit<8> DROP_POLICED     = 4;
const bit<8> DROP_TOO_BIG     = 5;

// Which table had the last word on the egress port.
const bit<16> RULE_NONE      = 0;
const bit<16> RULE_HOST      = 1;
const bit<16> RULE_SELECTOR  = 2;
const bit<16> RULE_FLOW_PIN  = 3;
const bit<16> RULE_DIVERT    = 4;
const bit<16> RULE_PROBE_PIN = 5;

const bit<32> COPY_SESSION = 77;
const bit<8>  COPY_FIELDS  = 1;

// A copy keeps this much of the frame: enough for a tunnel's inner headers.
const bit<32> COPY_FRAME_BYTES  = 192;
const bit<32> COPY_HEADER_BYTES = 34;

@controller_header("packet_in")
header copy_h {
    bit<8>  stage;
    bit<8>  drop_reason;
    bit<16> ingress_port;
    bit<16> egress_port;
    bit<16> rule;
    bit<16> acl_rule;     // the one that denied or policed it
    bit<8>  task;         // a bit for each trace task that asked; none for a probe
    bit<8>  clashed;      // and for each whose colour the packet had already
    bit<32> packet;       // the first switch and the serial number of a traced one
    bit<32> among;        // the odds of a sample, as survey.p4 has them; or zero
    bit<32> queue_depth;  // packets ahead of this one when it was queued
    bit<48> timestamp;    // arrival, in microseconds on the switch's own clock
    bit<32> length;       // of the whole frame
}

header ethernet_h {
    mac_t   dst;
    mac_t   src;
    bit<16> ether_type;
}

header arp_h {
    bit<16> hardware_type;
    bit<16> protocol_type;
    bit<8>  hardware_length;
    bit<8>  protocol_length;
    bit<16> operation;
    mac_t   sender_mac;
    bit<32> sender_ip;
    mac_t   target_mac;
    bit<32> target_ip;
}

header ipv4_h {
    bit<4>  version;
    bit<4>  ihl;
    bit<6>  dscp;
    bit<2>  ecn;
    bit<16> total_length;
    bit<16> identification;
    bit<2>  flags;
    bit<1>  more_fragments;
    bit<13> fragment_offset;
    bit<8>  ttl;
    bit<8>  protocol;
    bit<16> checksum;
    bit<32> src;
    bit<32> dst;
}

header ipv6_h {
    bit<4>   version;
    bit<6>   dscp;
    bit<2>   ecn;
    bit<20>  flow_label;
    bit<16>  payload_length;
    bit<8>   next_header;
    bit<8>   hop_limit;
    bit<128> src;
    bit<128> dst;
}

// TCP and UDP both start with these.
header ports_h {
    bit<16> src;
    bit<16> dst;
}

header udp_rest_h {
    bit<16> length;
    bit<16> checksum;
}

// RoCEv2's base transport header, and the one that follows it in a datagram.
header bth_h {
    bit<8>  opcode;
    bit<32> flags_and_partition;
    bit<24> queue_pair;
    bit<32> sequence;
}

header deth_h {
    bit<32> key;
    bit<32> source;
}

header vxlan_h {
    bit<32> flags;
    bit<24> vni;
    bit<8>  reserved;
}

header nd_h {
    bit<8>   icmp_type;
    bit<8>   code;
    bit<16>  checksum;
    bit<32>  flags;
    bit<128> target;
}

header nd_option_h {
    bit<8> option_type;
    bit<8> length;
    mac_t  mac;
}

struct weft_headers_t {
    copy_h      copy;
    ethernet_h  ethernet;
    arp_h       arp;
    ipv4_h      ipv4;
    ipv6_h      ipv6;
    ports_h     ports;
    udp_rest_h  udp_rest;
    bth_h       bth;
    deth_h      deth;
    vxlan_h     vxlan;
    ethernet_h  inner_ethernet;
    ipv4_h      inner_ipv4;
    ipv6_h      inner_ipv6;
    ports_h     inner_ports;
    nd_h        nd;
    nd_option_h nd_option;
}

struct weft_metadata_t {
    // The flow, alike for both families: IPv4 addresses are mapped into
    // ::ffff:0:0/96, and the ports are zero where a packet has none.
    bit<128> src;
    bit<128> dst;
    bit<8>   protocol;
    bit<16>  src_port;
    bit<16>  dst_port;
    bit<6>   dscp;
    bit<8>   ttl;

    // A packet to RoCE's or VXLAN's port need not be long enough to be either, so
    // a parser error past its ports does not count. What it lacks stays zero.
    bool    past_ports;
    bool    roce;
    bit<8>  opcode;
    bit<32> magic;
    // The top bit of these two says that the packet has one.
    bit<25> queue_pair;
    bit<25> vni;

    bit<128> inner_src;
    bit<128> inner_dst;
    bit<8>   inner_protocol;
    bit<16>  inner_src_port;
    bit<16>  inner_dst_port;

    bit<16> probe_port;
    bool    probe;

    mac_t         gateway_mac;
    mac_t         next_mac;
    bit<32>       salt;
    destination_t destination;
    group_t       group;
    group_t       detour;
    bit<16>       share;  // of the chosen port's flows to divert, in 256ths
    port_t        port;

    // Three independent hashes of the flow.
    bit<16> selector_hash;
    bit<16> detour_hash;
    bit<16> share_hash;

    // The DSCP bits of the colour, and what trace.p4 makes of a packet.
    bit<6> mirror_mask;
    bit<6> period_mask;
    bit<1> period;
    bit<4> counted;
    bool   injected;

    bit<32> survey_window;  // in microseconds; zero takes no samples

    bool watched;

    // A clone keeps only these.
    @field_list(COPY_FIELDS) bit<8>  stage;
    @field_list(COPY_FIELDS) bit<8>  drop_reason;
    @field_list(COPY_FIELDS) port_t  ingress_port;
    @field_list(COPY_FIELDS) port_t  egress_port;
    @field_list(COPY_FIELDS) bit<16> rule;
    @field_list(COPY_FIELDS) bit<16> acl_rule;
    @field_list(COPY_FIELDS) bit<4>  copied;
    @field_list(COPY_FIELDS) bit<4>  clashed;
    @field_list(COPY_FIELDS) bit<32> packet;
    @field_list(COPY_FIELDS) bit<32> among;
    @field_list(COPY_FIELDS) bit<32> queue_depth;
    @field_list(COPY_FIELDS) bit<48> timestamp;
    @field_list(COPY_FIELDS) bit<32> length;
}

// What an ACL rule or a trace task can match.
#define WEFT_FILTER_KEY                                    \
    meta.src:            ternary @name("src");             \
    meta.dst:            ternary @name("dst");             \
    meta.protocol:       ternary @name("protocol");        \
    meta.src_port:       ternary @name("src_port");        \
    meta.dst_port:       ternary @name("dst_port");        \
    meta.queue_pair:     ternary @name("queue_pair");      \
    meta.vni:            ternary @name("vni");             \
    meta.inner_src:      ternary @name("inner_src");       \
    meta.inner_dst:      ternary @name("inner_dst");       \
    meta.inner_protocol: ternary @name("inner_protocol");  \
    meta.inner_src_port: ternary @name("inner_src_port");  \
    meta.inner_dst_port: ternary @name("inner_dst_port");

#endif
