package dialect

// These build the fields of the dialects.

const greeting, noted = "Hello.", "Noted."

// set puts a value at a path, and makes the objects on the way.
func set(o object, value any, path ...string) {
	for _, key := range path[:len(path)-1] {
		if member(o, key) == nil {
			o[key] = object{}
		}
		o = member(o, key)
	}
	o[path[len(path)-1]] = value
}

func at(path ...string) field {
	return func(request object, payload string) { set(request, payload, path...) }
}

func listAt(path ...string) field {
	return func(request object, payload string) { set(request, []any{payload}, path...) }
}

func prepend(request object, key string, items ...any) {
	request[key] = append(items, list(request[key])...)
}

// earlier puts items before a request's turns, after a greeting of the user's.
func earlier(key string, items func(payload string) []any) field {
	return func(request object, payload string) {
		prepend(request, key, append([]any{turn("user", greeting)}, items(payload)...)...)
	}
}

// shown puts a block into an earlier turn of the user's.
func shown(block func(payload string) object) field {
	return func(request object, payload string) {
		prepend(request, "messages", turn("user", []any{block(payload), textBlock("Keep this.")}), turn("assistant", noted))
	}
}

// imageURL holds a payload. A gateway may fetch an image, so its host is one that can never exist.
func imageURL(payload string) string {
	return "https://images.example.invalid/parcel.png?note=" + oneWord(payload)
}

func textFile(payload string) string { return "data:text/plain;base64," + inBase64(payload) }

func schemaWith(description string) object {
	return object{
		"type": "object", "required": []any{"order"}, "additionalProperties": false,
		"properties": object{"order": object{"type": "string", "description": description}},
	}
}
