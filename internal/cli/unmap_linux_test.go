package cli

import (
	"slices"
	"testing"
)

func TestOnlyPagesThatTheirFileCanRestoreAreUnmapped(t *testing.T) {
	const smaps = `00400000-00500000 r-xp 00000000 fe:00 71 /opt/my tools/spillway
Rss:                 900 kB
Anonymous:             0 kB
VmFlags: rd ex mr mw me
00500000-00600000 r--p 00100000 fe:00 71 /opt/my tools/spillway
Anonymous:            64 kB
00600000-00700000 rw-p 00200000 fe:00 71 /opt/my tools/spillway
Anonymous:             0 kB
00700000-00800000 r-xp 00000000 00:00 0 [vdso]
Anonymous:             0 kB
00800000-00900000 r--p 00300000 fe:00 71 /opt/my tools/spillway
`
	if got, want := cleanMappings(smaps), []mapping{{0x400000, 0x500000}}; !slices.Equal(got, want) {
		t.Errorf("got %x, want %x", got, want)
	}
}
