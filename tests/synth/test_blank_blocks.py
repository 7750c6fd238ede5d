import json

from bnn.synth.blank_blocks import leave_blocks_blank
from tests.engines import fpga_tool

ROM = """
module rom(input clock, input [8:0] address, output reg [15:0] data);
    (* rom_style = "block" *) reg [15:0] rows [0:511];
    integer n;
    initial for (n = 0; n < 512; n = n + 1) rows[n] = n * 12347;
    always @(posedge clock) data <= rows[address];
endmodule
"""
SCRIPT = (
    "read_verilog rom.v; proc; opt; memory -nomap; "
    "synth_xilinx -family xc7 -run map_memory:map_ffram; write_json rom.json"
)


def mapped(folder):
    """The netlist without the blocks' contents, and those."""
    (folder / "rom.v").write_text(ROM)
    fpga_tool("yosys").run(["-q", "-p", SCRIPT], folder)
    netlist = json.loads((folder / "rom.json").read_text())["modules"]["rom"]
    rows = [
        cell["parameters"].pop(name)
        for cell in netlist["cells"].values()
        for name in list(cell["parameters"])
        if name.startswith("INIT") and name not in ("INIT_A", "INIT_B")
    ]
    return netlist, "".join(rows)


def test_only_the_contents_of_blocks_are_left_out(tmp_path):
    netlist, contents = mapped(tmp_path)
    leave_blocks_blank(tmp_path)
    same, blank = mapped(tmp_path)
    assert same == netlist
    assert "1" in contents and "1" not in blank
