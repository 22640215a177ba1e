package canary

// Entities maps Presidio's name for a sort of personal data to our kind of it.
var Entities = map[string]string{
	"CREDIT_CARD":   "card",
	"EMAIL_ADDRESS": "email",
	"IBAN_CODE":     "iban",
	"PHONE_NUMBER":  "phone",
	"US_SSN":        "us_ssn",
}

// Spans returns where each canary of one kind starts and ends in text, in bytes.
func Spans(name, text string) [][]int {
	for _, k := range kinds {
		if k.name == name {
			return k.shape.FindAllStringIndex(text, -1)
		}
	}
	return nil
}
