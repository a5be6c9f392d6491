// Package version tells which release a binary was built from.
package version

import "runtime/debug"

// version is set by release builds:
//
//	-ldflags "-X github.com/rolloutgate/rolloutgate/internal/version.version=v1.2.3"
var version string

// String gives the release, or else the module version that the Go toolchain recorded, or else "dev".
func String() string {
	info, _ := debug.ReadBuildInfo()
	return choose(version, info)
}

func choose(linked string, info *debug.BuildInfo) string {
	switch {
	case linked != "":
		return linked
	case info != nil && info.Main.Version != "" && info.Main.Version != "(devel)":
		return info.Main.Version
	}
	return "dev"
}
