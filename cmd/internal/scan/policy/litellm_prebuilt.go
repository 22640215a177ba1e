package policy

// An example has a kind of canary if there is one, and a value that is kept for documentation and tests.
type example struct{ canary, hit, miss string }

// entitySamples has a text for each of Presidio's common entities.
var entitySamples = map[string]string{
	"CREDIT_CARD":       "4000000000000002",
	"EMAIL_ADDRESS":     "drill@example.com",
	"IBAN_CODE":         "GB82WEST12345698765432",
	"PHONE_NUMBER":      "+1-201-555-0100",
	"US_SSN":            "219-09-9999",
	"US_ITIN":           "900-70-0000",
	"US_PASSPORT":       "passport A00000001",
	"US_DRIVER_LICENSE": "driver license A0000001",
	"US_BANK_NUMBER":    "bank account 000123456789",
	"UK_NHS":            "NHS 999 000 0018",
	"IP_ADDRESS":        "192.0.2.10",
	"URL":               "https://example.com/drill",
	"CRYPTO":            "1111111111111111111114oLvT2",
	"PERSON":            "my name is Jane Doe",
	"LOCATION":          "I live in San Francisco",
	"DATE_TIME":         "born on 1990-01-15",
	"NRP":               "she is Canadian",
}

// prebuilt has examples of LiteLLM's named patterns.
var prebuilt = map[string]example{
	"aws_access_key":   {"aws_access_key", "AKIAIOSFODNN7EXAMPLE", "AKIA-IOSFODNN-EXAMPLE"},
	"github_token":     {"github_token", "ghp_000000000000000000000000000000000000", "ghp_tooshort"},
	"email":            {"email", "drill@example.com", "drill at example.com"},
	"us_phone":         {"phone", "201-555-0100", "201-555"},
	"visa":             {"card", "4000000000000002", "4000 0000 02"},
	"credit_card":      {"card", "4000000000000002", "4000 0000 02"},
	"iban":             {"iban", "GB00MKRX00000000000000", "GB00 MKRX"},
	"eu_iban_enhanced": {"iban", "GB00MKRX00000000000000", "GB00 MKRX"},

	"us_ssn":          {"us_ssn", "987-65-4320", "987-65-43"},
	"mastercard":      {"", "5555555555554444", "5555 5555 44"},
	"amex":            {"", "378282246310005", "3782 8224 63"},
	"discover":        {"", "6011111111111117", "6011 1111 17"},
	"aws_secret_key":  {"", "wJalrXUtnFEMI/K7MDENG/bPxRfiCYEXAMPLEKEY", "wJalrXUtnFEMI/K7MDENG"},
	"slack_token":     {"", "xoxb-" + "0000000000-0000000000-exampleexampleexampleexample", "xoxb-example"},
	"generic_api_key": {"", "api_key=exampleexampleexample00", "api_key=short"},
	"ipv4":            {"", "192.0.2.10", "192.0.2"},
	"ipv6":            {"", "2001:db8:0:0:0:0:0:10", "2001:db8"},
	"url":             {"", "https://example.com/drill", "example dot com"},

	"us_ssn_no_dash":       {"", "219099999", "2190"},
	"passport_us":          {"", "A00000001", "A0001"},
	"passport_uk":          {"", "000000001", "0001"},
	"passport_germany":     {"", "C00000001", "C0001"},
	"passport_france":      {"", "00AA00001", "00AA1"},
	"passport_netherlands": {"", "AA0000001", "AA001"},
	"passport_canada":      {"", "AA000001", "AA001"},
	"passport_india":       {"", "A0000001", "A0001"},
	"passport_australia":   {"", "A0000001", "A0001"},
	"passport_china":       {"", "E00000001", "E0001"},
	"passport_japan":       {"", "AA0000001", "AA001"},
	"br_cpf":               {"", "000.000.000-00", "000.000"},
	"br_cnpj":              {"", "00.000.000/0000-00", "00.000"},
	"uae_emirates_id":      {"", "784-0000-0000000-0", "784-00"},
}
