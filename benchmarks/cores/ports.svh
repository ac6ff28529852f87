// The ports of every wrapper, which harness.cpp drives. It answers each address within the same cycle.
input  logic        clock,
input  logic        reset,
output logic [31:0] fetch_address,
input  logic [31:0] fetched,
output logic [31:0] data_address,
input  logic [31:0] loaded,
output logic [3:0]  stored_bytes,
output logic [31:0] stored,
// These are high while a cache reads the first word of a line, and so never on a core without caches.
output logic        fills_code,
output logic        fills_data
