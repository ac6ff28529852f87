// VexRiscv as LiteX's "imac" variant, which has five stages and two caches of 4 KiB. Each bus is acknowledged at once.
module wrapper (
    `include "ports.svh"
);
  logic fetch_request, data_request, writes;
  logic [29:0] fetch_word, data_word;
  logic [3:0] bytes;

  VexRiscv core (
      .clk(clock), .reset(reset), .externalResetVector(32'h80),
      .iBusWishbone_STB(fetch_request), .iBusWishbone_ACK(fetch_request), .iBusWishbone_ADR(fetch_word),
      .iBusWishbone_DAT_MISO(fetched), .iBusWishbone_ERR('0),
      .dBusWishbone_STB(data_request), .dBusWishbone_ACK(data_request), .dBusWishbone_ADR(data_word),
      .dBusWishbone_WE(writes), .dBusWishbone_SEL(bytes), .dBusWishbone_DAT_MOSI(stored),
      .dBusWishbone_DAT_MISO(loaded), .dBusWishbone_ERR('0),
      .timerInterrupt('0), .softwareInterrupt('0), .externalInterruptArray('0)
  );

  assign fetch_address = {fetch_word, 2'b00};
  assign data_address = {data_word, 2'b00};
  assign stored_bytes = data_request && writes ? bytes : '0;
  assign fills_code = fetch_request && fetch_word[2:0] == 0;
  assign fills_data = data_request && !writes && data_word[2:0] == 0;
endmodule
