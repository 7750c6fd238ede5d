"""Hardware, in MyHDL."""

from bnn.rtl.introspection import hasten_myhdl

hasten_myhdl()
