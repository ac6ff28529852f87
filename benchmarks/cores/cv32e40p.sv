// CV32E40P with its default parameters, which leave out the FPU and the PULP extensions.
module wrapper (
    `include "ports.svh"
);
  `include "replies.svh"

  cv32e40p_core core (
      .clk_i(clock), .rst_ni(!reset), .boot_addr_i(32'h80), .fetch_enable_i(1'b1),
      .instr_req_o(fetch_request), .instr_gnt_i(1'b1), .instr_addr_o(fetch_address),
      .instr_rvalid_i(fetch_replies), .instr_rdata_i(fetch_reply),
      .data_req_o(data_request), .data_gnt_i(1'b1), .data_addr_o(data_address),
      .data_we_o(writes), .data_be_o(bytes), .data_wdata_o(stored),
      .data_rvalid_i(data_replies), .data_rdata_i(data_reply),
      .pulp_clock_en_i('0), .scan_cg_en_i('0), .mtvec_addr_i('0), .hart_id_i('0), .irq_i('0),
      .dm_halt_addr_i('0), .dm_exception_addr_i('0), .debug_req_i('0),
      .apu_gnt_i('0), .apu_rvalid_i('0), .apu_result_i('0), .apu_flags_i('0)
  );
endmodule

// The core leaves this cell to each chip. The program never sleeps, so the clock need never stop.
module cv32e40p_clock_gate (input logic clk_i, en_i, scan_cg_en_i, output logic clk_o);
  assign clk_o = clk_i;
endmodule
