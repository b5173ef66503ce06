package webhook

import "fmt"

// Problem is an error that the caller can act on. It is also the body of an
// application/problem+json reply.
type Problem struct {
	Status int    `json:"status" doc:"The HTTP status."`
	Title  string `json:"title"`
	Detail string `json:"detail" doc:"What is wrong, and the cure."`
	Field  string `json:"field,omitempty" doc:"The input at fault, if there is one."`
}

func (p *Problem) Error() string { return p.Detail }

// Malformed reports a request that cannot be read at all.
func Malformed(format string, args ...any) *Problem {
	return &Problem{Status: 400, Title: "Bad Request", Detail: fmt.Sprintf(format, args...)}
}

// Unauthorized reports missing or unknown credentials.
func Unauthorized(format string, args ...any) *Problem {
	return &Problem{Status: 401, Title: "Unauthorized", Detail: fmt.Sprintf(format, args...)}
}

// Forbidden reports a caller whose role does not allow the operation.
func Forbidden(format string, args ...any) *Problem {
	return &Problem{Status: 403, Title: "Forbidden", Detail: fmt.Sprintf(format, args...)}
}

// NotFound reports a thing that does not exist, or not for this caller.
func NotFound(format string, args ...any) *Problem {
	return &Problem{Status: 404, Title: "Not Found", Detail: fmt.Sprintf(format, args...)}
}

// Conflict reports an operation that the present state rules out.
func Conflict(format string, args ...any) *Problem {
	return &Problem{Status: 409, Title: "Conflict", Detail: fmt.Sprintf(format, args...)}
}

// TooLarge reports a field past its size limit.
func TooLarge(field, format string, args ...any) *Problem {
	return &Problem{Status: 413, Title: "Content Too Large", Field: field, Detail: field + ": " + fmt.Sprintf(format, args...)}
}

// Invalid reports a bad field. The text says what would be right.
func Invalid(field, format string, args ...any) *Problem {
	return &Problem{Status: 422, Title: "Unprocessable Content", Field: field, Detail: field + ": " + fmt.Sprintf(format, args...)}
}

// Unavailable reports a fault of ours. The same call may work shortly.
func Unavailable(format string, args ...any) *Problem {
	return &Problem{Status: 503, Title: "Service Unavailable", Detail: fmt.Sprintf(format, args...)}
}
