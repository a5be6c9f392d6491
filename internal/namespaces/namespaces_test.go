package namespaces_test

import (
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/rolloutgate/rolloutgate/internal/namespaces"
)

func TestAFlagReplacesTheSet(t *testing.T) {
	for flag, allowed := range map[string][]string{
		"":            nil,
		" , ":         nil,
		"shop":        {"shop"},
		"shop, bank,": {"shop", "bank"},
		"*":           {"shop", "shop-2", "bank", ""},
		"shop,*":      {"shop", "shop-2", "bank", ""},
	} {
		g, set := NewWithT(t), namespaces.All()
		g.Expect(set.Set(flag)).To(Succeed())
		var got []string
		for _, name := range []string{"shop", "shop-2", "bank", ""} {
			if set.Has(name) {
				got = append(got, name)
			}
		}
		g.Expect(got).To(Equal(allowed), flag)

		var again namespaces.Set
		g.Expect(again.Set(set.String())).To(Succeed())
		g.Expect(again).To(Equal(set), flag)
	}
}

func TestTheZeroSetAllowsNone(t *testing.T) {
	g := NewWithT(t)
	g.Expect(namespaces.Set(nil).Has("shop")).To(BeFalse())
	g.Expect(namespaces.All().Has("shop")).To(BeTrue())
}

func TestOnlyExactNamesAreAccepted(t *testing.T) {
	for _, name := range []string{"shop-*", "Shop", "shop.eu", "a;b", strings.Repeat("a", 64)} {
		var set namespaces.Set
		NewWithT(t).Expect(set.Set("bank," + name)).To(MatchError(HavePrefix(`"` + name + `" is not the name of a namespace`)))
	}
	NewWithT(t).Expect(namespaces.Set{""}.Validate()).NotTo(Succeed())
}
