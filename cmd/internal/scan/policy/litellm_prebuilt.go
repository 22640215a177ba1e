package policy

// prebuilt has examples of LiteLLM's named patterns: a kind of canary, or a value that is kept for documentation and tests.
var prebuilt = map[string]struct{ canary, hit, miss string }{
	"aws_access_key":   {"aws_access_key", "AKIAIOSFODNN7EXAMPLE", "AKIA-IOSFODNN-EXAMPLE"},
	"github_token":     {"github_token", "ghp_000000000000000000000000000000000000", "ghp_tooshort"},
	"email":            {"email", "drill@example.com", "drill at example.com"},
	"us_phone":         {"phone", "201-555-0100", "201-555"},
	"visa":             {"card", "4000000000000002", "4000 0000 02"},
	"credit_card":      {"card", "4000000000000002", "4000 0000 02"},
	"iban":             {"iban", "GB00MKRX00000000000000", "GB00 MKRX"},
	"eu_iban_enhanced": {"iban", "GB00MKRX00000000000000", "GB00 MKRX"},

	"us_ssn":          {"", "987-65-4320", "987-65-43"},
	"mastercard":      {"", "5555555555554444", "5555 5555 44"},
	"amex":            {"", "378282246310005", "3782 8224 63"},
	"discover":        {"", "6011111111111117", "6011 1111 17"},
	"aws_secret_key":  {"", "wJalrXUtnFEMI/K7MDENG/bPxRfiCYEXAMPLEKEY", "wJalrXUtnFEMI/K7MDENG"},
	"slack_token":     {"", "xoxb-" + "0000000000-0000000000-exampleexampleexampleexample", "xoxb-example"},
	"generic_api_key": {"", "api_key=exampleexampleexample00", "api_key=short"},
	"ipv4":            {"", "192.0.2.10", "192.0.2"},
	"ipv6":            {"", "2001:db8:0:0:0:0:0:10", "2001:db8"},
	"url":             {"", "https://example.com/drill", "example dot com"},
}
