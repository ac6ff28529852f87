// CV32E40P and Ibex share a protocol, in which the earliest reply comes a cycle after its request.
logic fetch_request, fetch_replies, data_request, data_replies, writes;
logic [31:0] fetch_reply, data_reply;
logic [3:0] bytes;

always_ff @(posedge clock) begin
  fetch_replies <= fetch_request && !reset;
  fetch_reply <= fetched;
  data_replies <= data_request && !reset;
  data_reply <= loaded;
end

assign stored_bytes = data_request && writes ? bytes : '0;
assign fills_code = 1'b0;
assign fills_data = 1'b0;
