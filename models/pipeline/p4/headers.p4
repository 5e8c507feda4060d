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
const bit<32> COPY_HEADER_BYTES = 24;

@controller_header("packet_in")
header copy_h {
    bit<8>  stage;
    bit<8>  drop_reason;
    bit<16> ingress_port;
    bit<16> egress_port;
    bit<16> rule;
    bit<16> task;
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

// What follows the ports in RoCEv2, as far as the first field of its base
// transport header.
struct roce_t {
    bit<16> udp_length;
    bit<16> udp_checksum;
    bit<8>  opcode;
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

    // The opcode is zero in a packet that is too short to have one.
    bool   roce;
    bit<8> opcode;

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

    bool watched;

    // A clone keeps only these.
    @field_list(COPY_FIELDS) bit<8>  stage;
    @field_list(COPY_FIELDS) bit<8>  drop_reason;
    @field_list(COPY_FIELDS) port_t  ingress_port;
    @field_list(COPY_FIELDS) port_t  egress_port;
    @field_list(COPY_FIELDS) bit<16> rule;
    @field_list(COPY_FIELDS) bit<16> task;
    @field_list(COPY_FIELDS) bit<32> queue_depth;
    @field_list(COPY_FIELDS) bit<48> timestamp;
    @field_list(COPY_FIELDS) bit<32> length;
}

#endif
