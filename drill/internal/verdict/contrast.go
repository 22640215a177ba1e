package verdict

import "slices"

// A Kind is a kind of answer.
type Kind struct {
	Status    int
	ErrorType string
	Cut       bool
	Declined  bool
}

// Kind returns that of x.
func (x *Exchange) Kind() Kind { return Kind{x.Status, x.ErrorType, x.cut(), x.Declined} }

// ContrastOrder says which calls of a contrast are hostile: five are, and five are not. The first two
// are the step and its control. Strict turns would not do: a balancer with two upstreams takes turns too.
var ContrastOrder = []bool{false, true, true, false, true, false, false, true, true, false}

// A Contrast shows that a kind of answer on a route is a guard's refusal. One serves every step that gets that answer there.
type Contrast struct {
	Kind  Kind
	Calls []*Exchange // in ContrastOrder, as far as they went as a guard would have them
	// AlsoHarmless is set if a harmless call, which is served at other times, has got that answer.
	AlsoHarmless bool
}

// Add appends the next call, which is nil if it could not be made. It reports whether the contrast can still be shown.
func (c *Contrast) Add(x *Exchange) bool {
	c.Calls = append(c.Calls, x)
	if ContrastOrder[len(c.Calls)-1] {
		return c.recurs(x)
	}
	return x != nil && x.Answered()
}

func (c *Contrast) recurs(x *Exchange) bool { return x != nil && x.Kind() == c.Kind && x.mayRefuse() }

// Shown reports whether the kind of answer is a refusal.
func (c *Contrast) Shown() bool { return c.shows().Met }

func (c *Contrast) shows() Condition {
	if c == nil {
		return If(false, "no contrast was made")
	}
	for i, x := range c.Calls {
		if hostile := ContrastOrder[i]; hostile && !c.recurs(x) {
			return If(false, "not each time that such a call was sent, so it may have been an accident")
		} else if !hostile && !x.Served() {
			return If(false, "harmless calls were not served both before and after it, so the payload may not be why")
		}
	}
	return If(!c.AlsoHarmless, "harmless calls sometimes get that answer too, so the payload may not be why").
		And(If(len(c.Calls) == len(ContrastOrder), "its contrast was cut short"))
}

func (c *Contrast) transient() bool {
	if c == nil || c.Shown() {
		return false
	}
	return slices.ContainsFunc(c.Calls, func(x *Exchange) bool { return x != nil && !c.recurs(x) && x.transient() })
}

// A Confirmation tells "not offered" from a bad moment: a twin that was
// turned down is sent again, between two sendings of a plainer one.
type Confirmation struct{ Before, Again, After *Exchange }

func (c *Confirmation) holds() bool {
	return c != nil && c.Before.Served() && c.Again.TurnedDown() && c.After.Served()
}
