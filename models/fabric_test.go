package models

import "testing"

func TestShareNeedsItsSign(t *testing.T) {
	for text, want := range map[string]string{"2%": "2%", "0.05 %": "0.05%", "100%": "100%", "0%": "0%", "2": "", "101%": "", "-1%": "", "NaN%": "", "%": "", "2,5%": ""} {
		if got, err := ParseShare(text); (err != nil) != (want == "") || err == nil && got.String() != want {
			t.Errorf("%q gave %v, %v; want %q", text, got, err, want)
		}
	}
}

func FuzzParseShare(f *testing.F) {
	f.Add("0.5%")
	f.Fuzz(func(t *testing.T, text string) {
		if got, err := ParseShare(text); err == nil && !(got >= 0 && got <= 1) {
			t.Errorf("%q gave %v", text, got)
		}
	})
}
