// Ibex with its default parameters, which its manual calls "small": two stages, and a multiplier of three cycles.
module wrapper (
    `include "ports.svh"
);
  `include "replies.svh"

  // ibex_top would bring the register file, but it needs cells that only FuseSoC generates.
  logic [31:0] registers[32];
  logic [4:0] first, second, destination;
  logic [31:0] result;
  logic has_result;
  always_ff @(posedge clock) if (has_result) registers[destination] <= result;

  // The core starts 0x80 bytes after its boot address.
  ibex_core core (
      .clk_i(clock), .rst_ni(!reset), .boot_addr_i('0), .fetch_enable_i(ibex_pkg::IbexMuBiOn),
      .instr_req_o(fetch_request), .instr_gnt_i(1'b1), .instr_addr_o(fetch_address),
      .instr_rvalid_i(fetch_replies), .instr_rdata_i(fetch_reply), .instr_err_i('0),
      .data_req_o(data_request), .data_gnt_i(1'b1), .data_addr_o(data_address),
      .data_we_o(writes), .data_be_o(bytes), .data_wdata_o(stored),
      .data_rvalid_i(data_replies), .data_rdata_i(data_reply), .data_err_i('0),
      .rf_raddr_a_o(first), .rf_rdata_a_ecc_i(first == 0 ? '0 : registers[first]),
      .rf_raddr_b_o(second), .rf_rdata_b_ecc_i(second == 0 ? '0 : registers[second]),
      .rf_waddr_wb_o(destination), .rf_we_wb_o(has_result), .rf_wdata_wb_ecc_o(result),
      .hart_id_i('0), .debug_req_i('0), .ic_scr_key_valid_i('0),
      .irq_software_i('0), .irq_timer_i('0), .irq_external_i('0), .irq_fast_i('0), .irq_nm_i('0)
  );
endmodule
